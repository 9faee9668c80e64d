"""Makes the real Claude Code and Codex report a given use of a subscription's windows.

    with windows((42, 17), (85, 18)):
        run_claude(repo, steps, env=SUBSCRIBER)

A reading is (five-hour, weekly) in percent. Each successful response takes the next, and the last
one repeats.
"""

import contextlib
import itertools
import time
from http.server import BaseHTTPRequestHandler
from unittest import mock


def _claudes_headers(five, week, short, long):
    values = {"status": "allowed", "representative-claim": "five_hour", "reset": short}
    values |= {"5h-utilization": five / 100, "5h-reset": short}
    values |= {"7d-utilization": week / 100, "7d-reset": long}
    if five >= 100:
        values |= {"status": "rejected", "overage-status": "allowed"}
    return {f"anthropic-ratelimit-unified-{key}": value for key, value in values.items()}


def _codexs_headers(five, week, short, long):
    values = {"credits-has-credits": str(five >= 100).lower(), "credits-unlimited": "false"}
    for name, *window in (("primary", five, 300, short), ("secondary", week, 10080, long)):
        keys = (f"{name}-{key}" for key in ("used-percent", "window-minutes", "reset-at"))
        values |= zip(keys, window, strict=True)
    return {f"x-codex-{key}": value for key, value in values.items()}


@contextlib.contextmanager
def windows(*readings, resets_in=(3600, 4 * 86400), only=""):
    """Adds the headers to each 200 from a rig's server whose path has `only` in it.

    From 100% of the five hours on, the account pays for overage.
    """
    resets = [int(time.time()) + seconds for seconds in resets_in]
    queue = itertools.chain(readings, itertools.repeat(readings[-1]))
    plain = BaseHTTPRequestHandler.send_response

    def send_response(handler, code, message=None):
        plain(handler, code, message)
        if code == 200 and only in handler.path and "count_tokens" not in handler.path:
            reading = (*next(queue), *resets)
            for name, value in (_claudes_headers(*reading) | _codexs_headers(*reading)).items():
                handler.send_header(name, str(value))

    with mock.patch.object(BaseHTTPRequestHandler, "send_response", send_response):
        yield

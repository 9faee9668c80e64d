"""The report as one HTML page that needs nothing but itself."""

from __future__ import annotations

import base64
import hashlib
import time
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from context_lifecycle import __version__
from context_lifecycle.secrets import redact
from context_lifecycle.text import clip, count, inert
from context_lifecycle.views import gauges

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_CHARACTERS = 4_000


def _prose(text: str) -> str:
    """For what a person may have typed into a document, which nothing has redacted yet."""
    return clip(redact(text[: _MOST_CHARACTERS * 2]), _MOST_CHARACTERS)


def _shown(value: Any) -> Any:
    """Escaping makes markup text; this does the same for control characters."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """What one of `cl`'s own sentences has between backticks is set as code."""
    parts = inert(_prose(text)).split("`")
    if not len(parts) % 2:
        return escape("`".join(parts))
    code = Markup("<code>{}</code>").format
    return Markup().join(code(part) if number % 2 else part for number, part in enumerate(parts))


def _clock(at: float, form: str = "%Y-%m-%d %H:%M") -> str:
    """In today's offset throughout, as the timeline is."""
    return time.strftime(form, time.gmtime(at + time.localtime().tm_gmtoff))


def render(variables: dict[str, Any]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "prose": _prose,
        "with_code": _with_code,
        "clock": _clock,
        "counted": count,
        "duration": gauges.duration,
        "abbreviated": gauges.abbreviated,
    }
    style, script = ((_TEMPLATES / f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    page = environment.get_template("report.html").render(
        variables,
        version=__version__,
        zone=time.localtime().tm_zone,
        offset=time.localtime().tm_gmtoff,
        style=Markup(style),
        script=Markup(script),
        policy=Markup(f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"),
    )
    return page.encode(errors="backslashreplace")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

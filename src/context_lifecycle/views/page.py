"""The report as one HTML page that needs nothing but itself."""

from __future__ import annotations

import base64
import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from context_lifecycle import __version__
from context_lifecycle.config.paths import AnchorPaths, make_tmp_dir
from context_lifecycle.models.run import RunRecord
from context_lifecycle.secrets import redact
from context_lifecycle.testing.counts import without_colour
from context_lifecycle.text import clip, count, inert
from context_lifecycle.views import gauges
from context_lifecycle.views.report import describe
from context_lifecycle.views.status_text import needs_of

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_CHARACTERS = 20_000


def _prose(text: str) -> str:
    """Redacts and cuts text that a person may have typed into a document."""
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
    """Formats a time with today's offset from UTC, as the timeline does."""
    return time.strftime(form, time.gmtime(at + time.localtime().tm_gmtoff))


def write_page(page: bytes, anchor: str, name: str, output: str | None = None) -> Path:
    """Writes to `output`, or else among the anchor's reports, where Git does not look."""
    if not output:
        make_tmp_dir(anchor)
    file = Path(output or f"{AnchorPaths(anchor).reports}/{name}.html").absolute()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(page)
    return file


def write_runs_page(runs: Sequence[RunRecord], output: str | None = None) -> Path:
    """Writes each run's report, and one page that leads to them all. Returns that page's path."""
    entries = []
    for run in runs:
        facts = describe(run, None)
        file = write_page(render(facts), run.anchor, f"run-{run.name}")
        entries.append(facts | {"address": file.as_uri(), "needs": needs_of(facts["summary"])})
    return write_page(render({"runs": entries}, "runs.html"), runs[0].anchor, "runs", output)


def render(variables: dict[str, Any], template: str = "report.html") -> bytes:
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
        "without_colour": without_colour,
        "clock": _clock,
        "counted": count,
        "duration": gauges.duration,
        "abbreviated": gauges.abbreviated,
    }
    style, script = ((_TEMPLATES / f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    page = environment.get_template(template).render(
        variables,
        version=__version__,
        written_at=time.time(),
        zone=time.localtime().tm_zone,
        offset=time.localtime().tm_gmtoff,
        style=Markup(style),
        script=Markup(script),
        policy=Markup(f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"),
    )
    return page.encode(errors="backslashreplace")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

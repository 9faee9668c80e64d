"""`cl init`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from context_lifecycle.cli.edits import RuntimeFlag, carry_out
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, note, say
from context_lifecycle.errors import AnchorInvalid, InvalidFile, UsageError
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import status_line
from context_lifecycle.hosts.codex import server
from context_lifecycle.hosts.installer import plan_install, wired_runtimes
from context_lifecycle.io import git
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes
from context_lifecycle.presets import preset_text
from context_lifecycle.store.documents import load_config
from context_lifecycle.store.paths import config_file, context_dir, make_tmp_dir

Profile = Literal["minimal", "standard", "production"]
_PROFILE_HELP = (
    "minimal: leases and checkpoints. standard, the default: plus guards and observations. "
    "production: plus conduct, checks and a required capsule."
)


def command(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="The repository.")] = ".",
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="See `cl preset list`.")
    ] = None,
    profile: Annotated[Profile | None, typer.Option(help=_PROFILE_HELP)] = None,
    runtime: RuntimeFlag = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an existing config, keeping a backup.")
    ] = False,
    statusline: Annotated[
        bool, typer.Option("--statusline", help="Show the lease in Claude Code's status line.")
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Have Codex trust this project and these hooks.")
    ] = False,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Set a repository up: a config, and hooks for Claude Code or Codex."""
    anchor = os.path.realpath(directory)
    if not os.path.isdir(anchor):
        raise AnchorInvalid(f"{directory} is not a directory.", "create it, or check the path.")
    runtimes = runtime or wired_runtimes(anchor) or ["claude"]
    if trust and "codex" not in runtimes:
        raise UsageError("--trust is for Codex's hooks.", "add `--runtime codex`.")
    codex = server.find_codex() if trust else ""
    wanted, existing = preset_text(preset or "default", profile or "standard"), config_file(anchor)
    current = os.fsdecode(read_bytes(existing) or b"") if existing else None
    changes = plan_install(anchor, runtimes, statusline=statusline)
    remarks: list[str] = []
    if not existing:
        changes.insert(0, Change(f"{context_dir(anchor)}/config.yaml", None, wanted))
    elif current != wanted and force:
        changes[:0] = [
            Change(_backup_name(existing), None, current),
            Change(existing, current, wanted),
        ]
    else:
        remarks += _about_the_config(
            anchor, was_overruled=bool(preset or profile) and current != wanted
        )
    if statusline and "claude" not in runtimes:
        remarks.append("The status line was NOT set: it needs `--runtime claude`.")
    elif statusline and (taken := status_line.taken_in(anchor)):
        remarks.append(
            f"The status line was NOT set: {taken} has one. Yours can call `cl statusline`."
        )
    wiring.require_runnable_hook()
    if not dry_run:
        make_tmp_dir(anchor)
    remarks += _next_steps(anchor, runtimes, profile, trust)
    carry_out(changes, remarks, dry_run=dry_run, as_json=as_json, anchor=anchor, runtimes=runtimes)
    if trust and not dry_run:
        hooks = server.grant_trust(codex, anchor)
        (note if as_json else say)(f"Codex now trusts this project and `cl`'s {hooks} hooks.")


def _backup_name(path: str) -> str:
    while os.path.lexists(path):
        path += ".bak"
    return path


def _about_the_config(anchor: str, *, was_overruled: bool) -> Iterator[str]:
    if was_overruled:
        yield "The preset and profile were NOT applied: a config exists. --force replaces it."
    try:
        load_config(anchor)
    except InvalidFile as error:
        yield f"All work is blocked until the config is mended. {error}"


def _next_steps(
    anchor: str, runtimes: list[str], profile: str | None, trust: bool
) -> Iterator[str]:
    for path in (wiring.installed_file(runtime, anchor) for runtime in runtimes):
        if git.ask_git(anchor, "ls-files", "--", path):
            yield f"Git tracks {os.path.relpath(path)}, which now names this machine's Python."
    if profile == "production":
        yield "Read `checks:` in .context/config.yaml, then run `cl trust` to let them run."
    if "claude" in runtimes:
        yield "The hooks for `claude` are set up. `cl doctor` proves that they work."
    if "codex" in runtimes and not trust:
        yield (
            "Codex skips these hooks, silently, until you trust them: trust the project and "
            "review them with /hooks in Codex, or run `cl init --runtime codex --trust`."
        )

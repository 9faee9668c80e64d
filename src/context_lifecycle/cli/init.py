"""`cl init`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from context_lifecycle.cli.edits import RuntimeFlag, carry_out
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, note, say
from context_lifecycle.errors import AnchorInvalid, InvalidFile, UsageError
from context_lifecycle.hosts.hook_command import require_runnable_hook
from context_lifecycle.hosts.installer import Installer, installer_for, plan_install, wired_runtimes
from context_lifecycle.hosts.registry import records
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
        bool, typer.Option("--trust", help="Have the client trust this project and these hooks.")
    ] = False,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Set a repository up: a config, and hooks for an agent's client."""
    anchor = os.path.realpath(directory)
    if not os.path.isdir(anchor):
        raise AnchorInvalid(f"{directory} is not a directory.", "create it, or check the path.")
    runtimes = runtime or wired_runtimes(anchor) or [h.name for h in records() if h.is_default]
    installers = [installer_for(name) for name in dict.fromkeys(runtimes)]
    granters = _granters(installers) if trust else {}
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
    remarks += _about_the_status_line(installers, anchor) if statusline else ()
    require_runnable_hook()
    if not dry_run:
        make_tmp_dir(anchor)
    remarks += _next_steps(anchor, installers, profile, trust)
    carry_out(changes, remarks, dry_run=dry_run, as_json=as_json, anchor=anchor, runtimes=runtimes)
    for installer, program in () if dry_run else granters.items():
        (note if as_json else say)(installer.grant_trust(program, anchor))


def _granters(installers: list[Installer]) -> dict[Installer, str]:
    """Each client that has to trust its hooks, with its program."""
    needy = [installer for installer in installers if installer.needs_trust]
    if not needy:
        names = (host.name for host in records() if installer_for(host.name).needs_trust)
        fix = f"add `--runtime {'|'.join(names)}`."
        raise UsageError("--trust is for a client that has to trust its hooks.", fix)
    return {installer: installer.trusting_program() for installer in needy}


def _about_the_status_line(installers: list[Installer], anchor: str) -> Iterator[str]:
    able = [installer for installer in installers if installer.has_status_line]
    if not able:
        names = (host.name for host in records() if installer_for(host.name).has_status_line)
        yield f"The status line was NOT set: it needs `--runtime {'|'.join(names)}`."
    for taken in filter(None, (installer.foreign_status_line(anchor) for installer in able)):
        yield f"The status line was NOT set: {taken} has one. Yours can call `cl statusline`."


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
    anchor: str, installers: list[Installer], profile: str | None, trust: bool
) -> Iterator[str]:
    for path in (installer.installed_file(anchor) for installer in installers):
        if git.ask_git(anchor, "ls-files", "--", path):
            yield f"Git tracks {os.path.relpath(path)}, which now names this machine's Python."
    if profile == "production":
        yield "Read `checks:` in .context/config.yaml, then run `cl trust` to let them run."
    for installer in installers:
        if not (trust and installer.needs_trust):
            yield installer.next_step(anchor)

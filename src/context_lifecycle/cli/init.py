"""`cl init`, `cl uninstall` and `cl preset`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.output import DryRunFlag, JsonFlag, note, report, say
from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.binding_documents import config_cautions, remember_config
from context_lifecycle.config.documents import load
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import (
    UserPaths,
    config_candidates,
    last_config_file,
    make_tmp_dir,
    own_config_file,
    own_context_dir,
)
from context_lifecycle.config.trust import trust_config
from context_lifecycle.errors import CLError, InvalidFile, UsageError
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.diagnosis import shown
from context_lifecycle.hosts.installer import (
    USER_LEVEL,
    Installer,
    plan_install,
    plan_uninstall,
    wired_runtimes,
)
from context_lifecycle.hosts.registry import client_hosts, installer_for
from context_lifecycle.hosts.wiring import require_lasting_hook
from context_lifecycle.io import git
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_text, remove
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.models.config import CLConfig
from context_lifecycle.presets import preset_names, preset_purpose, preset_text
from context_lifecycle.setup import originals
from context_lifecycle.setup.originals import bring_inside

_CLIENTS = [host.name for host in client_hosts()]

GlobalFlag = Annotated[
    bool, typer.Option("--global", help="Your own settings, which apply in every Git repository.")
]

Profile = Literal["minimal", "standard", "production"]
_PROFILE_HELP = (
    "minimal: leases and checkpoints. standard, the default: plus guards and observations. "
    "production: plus conduct, checks and a required capsule."
)


def _known_clients(names: list[str] | None) -> list[str] | None:
    for name in set(names or ()) - set(_CLIENTS):
        fix = f"use {', '.join(_CLIENTS)}; any other program runs under `cl run`."
        raise UsageError(f"--runtime {name} has no hooks that `cl` can set up.", fix)
    return names


RuntimeFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--runtime", metavar="|".join(_CLIENTS), callback=_known_clients, help="Repeatable."
    ),
]


def refuse_directory_with_global(directory: str | None, everywhere: bool) -> None:
    if everywhere and directory is not None:
        raise UsageError(f"--global is for every repository, not {directory}.", "drop one of them.")


def carry_out(
    changes: Sequence[Change],
    remarks: Sequence[str],
    *,
    dry_run: bool,
    as_json: bool,
    besides: Sequence[str] = (),
    **more: Any,
) -> None:
    """`besides` are lines about edits that the caller makes itself."""
    needed = [change for change in changes if change.is_needed]
    for change in () if dry_run else changes:
        change.sweep()
    for change in () if dry_run else needed:
        change.apply()
    lines = [
        change.diff() if dry_run else f"{_verb(change)} {shown(change.path, os.getcwd())}"
        for change in needed
    ]
    data = {
        **more,
        "dry_run": dry_run,
        "changes": [{"path": change.path, "diff": change.diff()} for change in needed],
        "notes": list(remarks),
    }
    ending = ["This was a dry run; nothing is changed."] if dry_run else remarks
    report(data, "\n".join([*([*besides, *lines] or ["Nothing to change."]), *ending]), as_json)


def _verb(change: Change) -> str:
    return "Created" if change.before is None else "Removed" if change.after is None else "Updated"


# `cl init`.


def init_command(
    directory: Annotated[
        str | None, typer.Argument(metavar="DIR", help="The repository. Default: this directory.")
    ] = None,
    everywhere: GlobalFlag = False,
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
    """Set a repository up, or with --global all of them: a config, and a client's hooks."""
    refuse_directory_with_global(directory, everywhere)
    anchor = USER_LEVEL if everywhere else _existing_directory(directory or ".")
    runtimes = runtime or wired_runtimes(anchor) or [h.name for h in client_hosts() if h.is_default]
    installers = [installer_for(name) for name in dict.fromkeys(runtimes)]
    granters = _granters(installers) if trust else {}
    wanted = preset_text(preset or "default", profile or "standard")
    config, remarks = _plan_config(anchor, wanted, force=force, was_chosen=bool(preset or profile))
    hooks = plan_install(anchor, runtimes, statusline=statusline)
    remarks += _about_the_status_line(installers, anchor) if statusline else ()
    remarks += _next_steps(anchor, installers, profile, trust)
    remarks += () if runtime else _other_clients(anchor, runtimes)
    require_lasting_hook()
    if not dry_run:
        _remember_originals(installers, anchor, hooks)
        remarks += _take_over(anchor) if anchor else ()
    facts: dict[str, Any] = {"anchor": anchor or None, "runtimes": runtimes}
    carry_out([*config, *hooks], remarks, dry_run=dry_run, as_json=as_json, **facts)
    if anchor and not dry_run:
        remember_config(anchor)
    for installer, program in () if dry_run else granters.items():
        (note if as_json else say)(installer.grant_trust(program, anchor))


def _existing_directory(directory: str) -> str:
    if not os.path.isdir(directory):
        raise CLError(f"{directory} is not a directory.", "create it, or check the path.")
    return os.path.realpath(directory)


def _plan_config(
    anchor: str, wanted: str, *, force: bool, was_chosen: bool
) -> tuple[list[Change], list[str]]:
    """Returns the edits, and what to say of a config that stays."""
    path = UserPaths(os.environ).config_file
    if anchor:
        path = own_config_file(anchor) or config_candidates(anchor)[0]
    if not os.path.lexists(path):
        return [Change(path, None, wanted)], []
    current, remarks = read_text(path), []
    if current != wanted and force:
        return [Change(_backup_name(path), None, current), Change(path, current, wanted)], []
    if current != wanted and was_chosen:
        remarks += ["The preset was NOT applied: a config exists. --force replaces it."]
    try:
        config = load(path, CLConfig, anchor or "/")
        remarks += config_cautions(anchor, config) if anchor else ()
    except InvalidFile as error:
        remarks += [f"All work is blocked until the config is mended. {error}"]
    return [Change(path, current, current)], remarks


def _remember_originals(installers: list[Installer], anchor: str, changes: list[Change]) -> None:
    for installer in installers:
        for change in changes:
            if change.is_needed and change.path in installer.files(anchor):
                originals.remember(change, had_hooks=installer.has_hooks(change.path))


def _take_over(anchor: str) -> list[str]:
    """The repository's own config is the user's choice from now on, and it keeps its sessions."""
    trust_config(anchor)
    remarks = bring_inside(anchor)
    os.makedirs(own_context_dir(anchor), exist_ok=True)
    make_tmp_dir(anchor)
    return remarks


def _other_clients(anchor: str, runtimes: list[str]) -> Iterator[str]:
    for host in client_hosts():
        if host.name not in runtimes and find_client(host.name):
            flags = f"{'' if anchor else '--global '}--runtime {host.name}"
            yield f"{host.title} is installed too, and not set up. `cl init {flags}` does that."


def _granters(installers: list[Installer]) -> dict[Installer, str]:
    """Returns each client that has to trust its hooks, with its program."""
    needy = [installer for installer in installers if installer.needs_trust]
    if not needy:
        names = (host.name for host in client_hosts() if installer_for(host.name).needs_trust)
        fix = f"add `--runtime {'|'.join(names)}`."
        raise UsageError("--trust is for a client that has to trust its hooks.", fix)
    return {installer: installer.trusting_program() for installer in needy}


def _about_the_status_line(installers: list[Installer], anchor: str) -> Iterator[str]:
    able = [installer for installer in installers if installer.has_status_line]
    if not able:
        names = (host.name for host in client_hosts() if installer_for(host.name).has_status_line)
        yield f"The status line was NOT set: it needs `--runtime {'|'.join(names)}`."
    for taken in filter(None, (installer.foreign_status_line(anchor) for installer in able)):
        yield f"The status line was NOT set: {taken} has one. Yours can call `cl statusline`."


def _backup_name(path: str) -> str:
    while os.path.lexists(path):
        path += ".bak"
    return path


def _next_steps(
    anchor: str, installers: list[Installer], profile: str | None, trust: bool
) -> Iterator[str]:
    for path in (installer.installed_file(anchor) for installer in installers):
        if anchor and git.ask_git(anchor, "ls-files", "--", path):
            yield f"Git tracks {os.path.relpath(path)}, which now names this machine's Python."
    if profile == "production":
        yield "Read `checks:` in the config, then run `cl trust` in a repository to let them run."
    if not anchor:
        yield "This config applies in every Git repository that has none of its own."
    for installer in installers:
        if not (trust and installer.needs_trust):
            yield installer.next_step(anchor)


# `cl uninstall`.


def uninstall_command(
    directory: Annotated[
        str | None, typer.Argument(metavar="DIR", help="Default: the nearest with a .context/.")
    ] = None,
    everywhere: GlobalFlag = False,
    runtime: RuntimeFlag = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Take cl's hooks out of a repository. Other tools' hooks, and .context/, stay."""
    refuse_directory_with_global(directory, everywhere)
    anchor = USER_LEVEL if everywhere else _anchor(directory)
    runtimes = runtime or [host.name for host in client_hosts()]
    changes = [originals.restoring(change) for change in plan_uninstall(anchor, runtimes)]
    is_last = not any(
        _has_own_hooks(h.name, anchor) for h in client_hosts() if h.name not in runtimes
    )
    besides = _leave(anchor, dry_run=dry_run) if anchor and is_last else []
    remarks = list(_what_stays(anchor, runtimes))
    facts: dict[str, Any] = {"anchor": anchor or None, "besides": besides}
    carry_out(changes, remarks, dry_run=dry_run, as_json=as_json, **facts)
    for change in () if dry_run else changes:
        originals.forget(change.path)
        if change.is_needed and change.after is None:
            with contextlib.suppress(OSError):  # it holds something else
                os.rmdir(os.path.dirname(change.path))


def _anchor(directory: str | None) -> str:
    return resolve_anchor(directory) if directory else nearest_anchor(".") or os.getcwd()


def _has_own_hooks(runtime: str, anchor: str) -> bool:
    installer = installer_for(runtime)
    return any(map(installer.has_hooks, installer.files(anchor)))


def _leave(anchor: str, *, dry_run: bool) -> list[str]:
    """Removes the nightly timer and the config's copy, as a repository's last hooks go."""
    from context_lifecycle.memory.distill import timer

    if not dry_run and (last := last_config_file(anchor)):
        remove(last)
    job = timer.timer_for(anchor, [], os.environ)
    if not job.is_written:
        return []
    if dry_run:
        return [change.diff() for change in job.changes(False)]
    return [f"Removed the timer of `cl distill`. {timer.switch(job, False)}".strip()]


def _what_stays(anchor: str, runtimes: list[str]) -> Iterator[str]:
    user = UserPaths(os.environ)
    if not anchor:
        yield f"Your config is still in {user.config}, and the sessions in {user.state}."
        return
    if os.path.isdir(own_context_dir(anchor)):
        yield "The config and the checkpoints are still in .context/."
    is_home = anchor == os.path.realpath(os.path.expanduser("~"))  # whose settings are the user's
    if not is_home and set(runtimes).intersection(wired_runtimes(USER_LEVEL)):
        yield "The hooks in your own settings still apply; `cl uninstall --global` removes them."


# `cl preset`.

preset_app = typer.Typer(help="The configs that `cl init --preset` starts from.")


@preset_app.command("list")
def list_presets(as_json: JsonFlag = False) -> None:
    """List the presets."""
    rows = [{"name": name, "description": preset_purpose(name)} for name in preset_names()]
    report(rows, "\n".join(f"{row['name']:<17}{row['description']}" for row in rows), as_json)


@preset_app.command()
def show(
    name: Annotated[str, typer.Argument(help="A preset's name.")], as_json: JsonFlag = False
) -> None:
    """Print a preset."""
    text = preset_text(name)
    report(YamlDocument(text, name).data, text.rstrip(), as_json)

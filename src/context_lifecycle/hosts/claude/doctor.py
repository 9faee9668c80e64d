"""The ways in which Claude Code passes well-formed hooks by."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.doctor.hook_files import HookFiles
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import switches
from context_lifecycle.hosts.claude.validation import why_discarded
from context_lifecycle.hosts.diagnosis import REWIRE, Result, fault
from context_lifecycle.io.checkouts import checkout_of, main_checkout


def check_client(files: HookFiles, program: str | None) -> Iterator[Result]:
    results = [*_switches(files), *_discarded(files, program), *_reach(files)]
    yield from results or [Result("ok", "enabled", "No setting turns the hooks off.")]


def _switches(files: HookFiles) -> Iterator[Result]:
    errors = [
        *switches.in_managed_settings(),
        *switches.in_variables(os.environ, "The environment"),
    ]
    for path in [path for path, data in files.data.items() if "disableAllHooks" in data][:1]:
        if files.data[path]["disableAllHooks"] is True:
            message = f"{files.name(path)} sets `disableAllHooks`."
            yield Result("fault", "enabled", message, "remove that line.")
    for path, data in files.data.items():
        variables = data["env"] if isinstance(data.get("env"), dict) else {}
        errors += switches.in_variables(variables, files.name(path))
        for name in sorted({"CL_ANCHOR", "CL_SESSION_ID"} & set(variables)):
            message = f"{files.name(path)} sets {name}, which overrides the session that you start."
            yield Result("fault", "enabled", message, "remove it from `env`.")
    yield from (fault("enabled", error) for error in errors)


def _discarded(files: HookFiles, program: str | None) -> Iterator[Result]:
    ours = {"hooks": wiring.installed_hooks("claude", files.anchor)}
    for path in (path for path in files.wired if files.data[path] != ours):
        if why := why_discarded(files.data[path], [program] if program else ()):
            message = f"Claude Code discards all of {files.name(path)}, hooks included: {why}."
            yield Result("fault", "enabled", message, "correct that value.")


def _reach(files: HookFiles) -> Iterator[Result]:
    """Only the user's file, and the local one at Git's root, are read from every directory."""
    checkout, here = checkout_of(files.anchor), os.getcwd()
    everywhere = set(files.wired) - set(wiring.project_files("claude", files.anchor))
    is_at_root = checkout and main_checkout(checkout) == files.anchor
    is_local = wiring.installed_file("claude", files.anchor) in files.wired
    if not files.wired or everywhere or (is_at_root and is_local):
        return
    yield Result(
        "warning" if here == files.anchor else "fault",
        "enabled",
        f"Claude Code loads {files.name(files.wired[0])} only when it starts in {files.anchor}.",
        REWIRE if is_at_root else "start it there, or through `cl run`.",
    )

"""The ways in which Claude Code passes well-formed hooks by."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.claude import switches
from context_lifecycle.hosts.claude.install import INSTALLER
from context_lifecycle.hosts.claude.launch import PASSED_SETTINGS
from context_lifecycle.hosts.claude.validation import why_discarded
from context_lifecycle.hosts.diagnosis import REWIRE, Gate, HookFiles, Result, fault, runs_twice
from context_lifecycle.io.checkouts import checkout_of, main_checkout

# These drop the project's settings, but not the hooks that `cl run` passes.
_DROPS_PROJECT = r"--restricted|--setting-sources[ =](?!\S*local)[\w,]+"


def check_client(anchor: str, program: str | None) -> Iterator[Result]:
    files = HookFiles(INSTALLER, anchor)
    yield from diagnosis.check_wiring(files)
    copies = files.copies_of("PreToolUse")
    if len({handler.command for handler in copies}) > 1:  # it runs identical commands once
        yield runs_twice([handler.file for handler in copies], anchor)
    yield from diagnosis.check_interpreter(files)
    if files.handlers:
        results = [*_switches(files), *_discarded(files, program), *_reach(files)]
        yield from results or [Result("ok", "enabled", "No setting turns the hooks off.")]


def gates(anchor: str) -> Iterator[Gate]:
    return diagnosis.pre_tool_use_gates(HookFiles(INSTALLER, anchor), "sh")


def hooks_off_patterns(command_line: str) -> list[str]:
    is_under_cl = "cl run " in command_line or PASSED_SETTINGS in command_line
    return [] if is_under_cl else [_DROPS_PROJECT]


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
    ours = {"hooks": INSTALLER.hooks(files.anchor)}
    for path in (path for path in files.wired if files.data[path] != ours):
        if why := why_discarded(files.data[path], [program] if program else ()):
            message = f"Claude Code discards all of {files.name(path)}, hooks included: {why}."
            yield Result("fault", "enabled", message, "correct that value.")


def _reach(files: HookFiles) -> Iterator[Result]:
    """Only the user's file, and the local one at Git's root, are read from every directory."""
    checkout, here = checkout_of(files.anchor), os.getcwd()
    is_at_root = checkout and main_checkout(checkout) == files.anchor
    is_local = INSTALLER.installed_file(files.anchor) in files.wired
    if not files.is_project_only or (is_at_root and is_local):
        return
    yield Result(
        "warning" if here == files.anchor else "fault",
        "enabled",
        f"Claude Code loads {files.name(files.wired[0])} only when it starts in {files.anchor}.",
        REWIRE if is_at_root else "start it there, or through `cl run`.",
    )

"""The sandbox for Codex: the plan as a permission profile, which Codex enforces itself."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.codex.client import toml_value
from context_lifecycle.hosts.codex.record import HOST
from context_lifecycle.hosts.codex.sandbox_settings import Permissions, users_permissions
from context_lifecycle.hosts.command_line import CommandLine, refuse_flags, take_option
from context_lifecycle.hosts.fence import BackEnd, Fence, access_to, deciding_entry
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io.files import list_names

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Access, Plan

PROFILE = "cl-lease"
_REFUSED = {
    **dict.fromkeys(
        ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto", "--approve-for-me"),
        "replaces the lease's sandbox; `--sandbox MODE` keeps it",
    ),
    "--worktree": "moves the work out of the lease's sandbox; `cl run --worktree` does not",
}
_REPLACED_KEYS = ("sandbox_mode", "default_permissions")
_NARROWEST_FIRST = ("deny", "read", "write")
_GLOB_MARK = re.compile(r"[*?\[\]]")
_MOST_ARGUMENT_BYTES = 128 * 1024  # Linux's limit on one argument


class CodexSandbox(BackEnd):
    needs_bubblewrap = False

    def check(self, command: CommandLine) -> None:
        refuse_flags(command, _REFUSED)

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        users = users_permissions(command)
        if "write" not in users.paths.values():
            fence.tell(
                "Codex's own sandbox is read-only here, and stays so. "
                "To let it edit, add `--sandbox workspace-write` after `codex`."
            )
        # Codex guards that name itself, and would warn of the empty folder as untrusted config.
        with contextlib.suppress(OSError):
            os.rmdir(".codex")
        overrides, args = take_option(command.args, "-c", "--config")
        args = take_option(args, "-s", "--sandbox", "--add-dir")[1]
        kept = [o for o in overrides if o.partition("=")[0].strip() not in _REPLACED_KEYS]
        flags = [word for setting in (*kept, *_settings(users, fence)) for word in ("-c", setting)]
        return Invocation([*command.head, *flags, *args], {**command.env, **fence.variables})

    def wrapper(self, fence: Fence, env: Mapping[str, str]) -> list[str]:
        if not (program := shutil.which(HOST.program, path=env.get("PATH"))):
            return []
        everything = Permissions({"/": "write"}, rest={"network": {"enabled": True}})
        flags = [word for setting in _settings(everything, fence) for word in ("-c", setting)]
        return [program, "sandbox", *flags, "--permission-profile", PROFILE, "--"]


BACK_END = CodexSandbox()


def _settings(users: Permissions, fence: Fence) -> list[str]:
    entries = {":root" if path == "/" else path: a for path, a in _entries(users, fence).items()}
    # Without some denial, a command that the user's rules allow would run outside the sandbox.
    filesystem = {**users.patterns, **entries, fence.empty_folder: "deny"}
    profile = f"permissions.{PROFILE}={toml_value(users.rest | {'filesystem': filesystem})}"
    if len(os.fsencode(profile)) >= _MOST_ARGUMENT_BYTES:
        raise Refused(
            f"This scope takes {len(filesystem):,} entries, more than Codex can be given.",
            "allow folders, rather than single files in a crowded folder.",
        )
    variables = (
        f"shell_environment_policy.set.{name}={toml_value(value)}"
        for name, value in {**fence.variables, **fence.inner_variables}.items()
    )
    return [f'default_permissions="{PROFILE}"', profile, *variables]


def _entries(users: Permissions, fence: Fence) -> dict[str, Access]:
    """For each path, the narrower of the plan and the user's own. Codex takes only what exists."""
    plan, granted = _without_glob_names(fence), dict(users.paths)
    if "write" in granted.values():
        unhidden = (path for path in fence.shared if access_to(granted, path) != "deny")
        granted |= dict.fromkeys(list(unhidden), "write")
    entries: dict[str, Access] = {}
    for path in sorted({*plan, *granted}, key=lambda path: path.split("/")):
        access = min(access_to(plan, path), access_to(granted, path), key=_NARROWEST_FIRST.index)
        around = entries.get(deciding_entry(entries, path), "deny")
        # Codex makes a writable folder's own `.git` read-only, unless that is named.
        is_needed = access != around or (access == "write" and path in plan)
        if is_needed and (os.path.exists(path) or granted.get(path) == "deny"):
            entries[path] = access
    return entries


def _without_glob_names(fence: Fence) -> Plan:
    """Codex takes a name such as `[id]` for a glob, so the folder that holds one is closed."""
    plan = fence.plan("folders")
    spelt = {path: access for path, access in plan.items() if not _GLOB_MARK.search(path)}
    for path in sorted(plan.keys() - spelt.keys()):
        if plan[path] == "deny" or path in fence.checkouts:
            problem = f"Codex takes {path} for a glob, so its sandbox cannot name it."
            raise Refused(problem, "rename it, or the folder above it that has `[`, `*` or `?`.")
        folder = os.path.dirname(_GLOB_MARK.split(path)[0])
        if plan[path] == "read" and access_to(spelt, folder) == "write":
            for child in (f"{folder}/{name}" for name in list_names(folder)):
                if (
                    os.path.isdir(child)
                    and not os.path.islink(child)
                    and not _GLOB_MARK.search(child)
                ):
                    spelt.setdefault(child, "write")
            spelt[folder] = "read"
            fence.tell(f"Codex cannot name {path}, so the files beside it are read-only too.")
    return spelt

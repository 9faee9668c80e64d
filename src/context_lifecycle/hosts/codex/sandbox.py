"""The sandbox for Codex: the plan as a permission profile, which Codex enforces itself."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.codex.client import config_flags, toml_value
from context_lifecycle.hosts.codex.install import Json, codex_server, read_config
from context_lifecycle.hosts.codex.record import HOME
from context_lifecycle.hosts.command_line import CommandLine, refuse_flags, take_option
from context_lifecycle.hosts.fence import BackEnd, Fence, access_to, deciding_entry
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io.checkouts import checkout_of, main_checkout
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
_VARIABLES = "shell_environment_policy"

_MODES = {
    "read-only": ":read-only",
    "workspace-write": ":workspace",
    "danger-full-access": ":danger-full-access",
}
_KEYS = (
    "sandbox_mode",
    "sandbox_workspace_write",
    "default_permissions",
    "permissions",
    _VARIABLES,
)
_IN_A_WORKSPACE = {".": "write", **dict.fromkeys((".git", ".codex", ".agents", ".aws"), "read")}
_BUILT_IN: dict[str, Json] = {
    ":read-only": {"filesystem": {":root": "read"}},
    ":workspace": {
        "filesystem": {
            ":root": "read",
            ":slash_tmp": "write",
            ":tmpdir": "write",
            ":workspace_roots": _IN_A_WORKSPACE,
        }
    },
    ":danger-full-access": {"filesystem": {":root": "write"}, "network": {"enabled": True}},
}


@dataclass
class Permissions:
    paths: dict[str, Access] = field(default_factory=lambda: {"/": "deny"})
    patterns: Json = field(default_factory=dict)  # the entries that name no one path
    rest: Json = field(default_factory=dict)  # the profile's other tables, such as `network`
    excluded: Sequence[str] = ()  # patterns for the variables that commands do not get

    def turn_network_on(self) -> bool:
        """Returns False, and leaves it off, if the user's config says so in as many words."""
        return bool(self.rest.setdefault("network", {}).setdefault("enabled", True))


class CodexSandbox(BackEnd):
    settings_folder = ".codex"

    def check(self, command: CommandLine) -> None:
        refuse_flags(command, _REFUSED)

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        users = _users_permissions(command)
        if "write" not in users.paths.values():
            fence.tell(
                "Codex's own sandbox is read-only here, and stays so. "
                "To let it edit, add `--sandbox workspace-write` after `codex`."
            )
        if not fence.has_network:
            users.rest["network"] = {"enabled": False}
            fence.tell("With the network off, Codex's commands have no loopback, though checks do.")
        elif "write" in users.paths.values() and not users.turn_network_on():
            fence.tell(
                "Codex's config turns the network off, loopback included, and checks have it. "
                "Drop that setting, or add --no-network."
            )
        # Codex guards that name itself, and would warn of the empty folder as untrusted config.
        with contextlib.suppress(OSError):
            os.rmdir(".codex")
        overrides, args = take_option(command.args, "-c", "--config")
        args = take_option(args, "-s", "--sandbox", "--add-dir")[1]
        kept = [o for o in overrides if o.partition("=")[0].strip() not in _REPLACED_KEYS]
        flags = config_flags([*kept, *_settings(users, fence)])
        # Without SHLVL, as under cron, bash would read `.bashrc` and export its secrets again.
        env = {"SHLVL": "1", **command.env, **fence.variables}
        return Invocation([*command.head, *flags, *args], env)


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
        f"{_VARIABLES}.set.{name}={toml_value(value)}"
        for name, value in {**fence.variables, **fence.inner_variables}.items()
    )
    excluded = f"{_VARIABLES}.exclude={toml_value([*users.excluded, *fence.withheld])}"
    return [f'default_permissions="{PROFILE}"', profile, excluded, *variables]


def _entries(users: Permissions, fence: Fence) -> dict[str, Access]:
    """Gives each path that exists the narrower of the plan's access and the user's own."""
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


def _users_permissions(command: CommandLine) -> Permissions:
    """Reads what the user's own Codex would let a command do, so that ours never grants more."""

    def values(*names: str) -> list[str]:
        return take_option(command.args, *names)[0]

    cwd = os.path.realpath([".", *values("-C", "--cd")][-1])
    config = _merged_config(command, cwd, values("-p", "--profile"), values("-c", "--config"))
    flagged, named = [None, *values("-s", "--sandbox")][-1], config.get("default_permissions")
    mode = flagged or config.get("sandbox_mode")
    roots = [cwd, *values("--add-dir")]
    if named and not flagged and mode != "read-only":
        profile = _flattened(named, config.get("permissions", {}))
    else:
        profile = _for_mode(mode or _default_mode(command, config, cwd), config)
    roots += [root for root, is_on in profile.pop("workspace_roots", {}).items() if is_on]
    found = _resolved(profile, roots, command.variables)
    found.excluded = config.get(_VARIABLES, {}).get("exclude", ())
    return found


def _merged_config(
    command: CommandLine, cwd: str, profiles: Sequence[str], overrides: Sequence[str]
) -> Json:
    """Merges the config as Codex does. Its server takes no profile or --ignore-user-config."""
    home = expand(HOME, command.variables)
    layered = read_config(f"{home}/{profiles[-1]}.config.toml") if profiles else {}
    settings = [*(f"{key}={toml_value(layered[key])}" for key in _KEYS if key in layered)]
    flags = config_flags([*settings, *overrides])
    with tempfile.TemporaryDirectory() as empty:
        is_ignored = "--ignore-user-config" in command.options
        env = {**command.env, **({"CODEX_HOME": empty} if is_ignored else {})}
        with codex_server(command.head, cwd, flags, env) as server:
            answer = server.ask("config/read", {"cwd": cwd})
            required = server.ask("configRequirements/read", {})["requirements"] or {}
    if required.get("allowedPermissionProfiles"):
        raise Refused(
            "This Codex is managed, and takes only the permission profiles that are listed for it.",
            "drop --sandbox, or ask its administrator.",
        )
    config = _merged({}, answer["config"])
    if "sandbox_workspace_write.network_access" not in answer["origins"]:  # it is only the default
        config.get("sandbox_workspace_write", {}).pop("network_access", None)
    return config


def _merged(base: Json, over: Json) -> Json:
    """Merges table by table, without the nulls that stand for unset keys."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict):
            below = merged.get(key)
            merged[key] = _merged(below if isinstance(below, dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def _default_mode(command: CommandLine, config: Json, cwd: str) -> str:
    checkout, projects = checkout_of(cwd) or cwd, config.get("projects", {})
    folders = (cwd, checkout, main_checkout(checkout))
    level = next((projects[f].get("trust_level") for f in folders if f in projects), None)
    is_trusted = level == "trusted" or (not level and "--trust" in command.options)
    return "workspace-write" if is_trusted else "read-only"


def _for_mode(mode: str, config: Json) -> Json:
    if mode not in _MODES:
        raise Refused(f"Codex has no sandbox mode {mode!r}.", f"use one of {', '.join(_MODES)}.")
    profile = _merged({}, _BUILT_IN[_MODES[mode]])
    if mode == "workspace-write":
        extras = config.get("sandbox_workspace_write", {})
        if "network_access" in extras:
            profile["network"] = {"enabled": extras["network_access"]}
        profile["workspace_roots"] = dict.fromkeys(extras.get("writable_roots", ()), True)
        for key, entry in (("slash_tmp", ":slash_tmp"), ("tmpdir_env_var", ":tmpdir")):
            if extras.get(f"exclude_{key}"):
                del profile["filesystem"][entry]
    return profile


def _flattened(name: str, profiles: Json) -> Json:
    """Inlines what a profile extends. Ours cannot extend it, as Codex lets `write` beat `read`."""
    profile = _BUILT_IN.get(name) or profiles.get(name)
    if profile is None:
        problem = f"Codex's config names the permission profile {name!r}, and does not define it."
        raise Refused(problem, "mend `default_permissions` or `extends`.")
    others = {key: value for key, value in profiles.items() if key != name}
    parent = _flattened(profile["extends"], others) if "extends" in profile else {}
    return _merged(parent, {key: value for key, value in profile.items() if key != "extends"})


def _resolved(profile: Json, roots: Sequence[str], env: Mapping[str, str]) -> Permissions:
    special = {
        ":root": ["/"],
        ":slash_tmp": ["/tmp"],
        ":workspace_roots": roots,
        ":tmpdir": [env["TMPDIR"]] if env.get("TMPDIR") else [],
    }
    filesystem: dict[str, Any] = profile.pop("filesystem", {})
    found = Permissions(rest=profile)
    for key, value in filesystem.items():
        if key not in special and not key.startswith(("/", "~")):
            found.patterns |= {} if value == "write" else {key: value}
            continue
        below = value if isinstance(value, dict) else {".": value}
        for start in special.get(key, [key]):
            for name, access in below.items():
                path = os.path.realpath(os.path.join(expand(start, env), name))
                if "*" in key + name or "?" in key + name:
                    found.patterns |= {} if access == "write" else {path: access}
                else:
                    found.paths[path] = "deny" if access == "none" else access
    return found

"""What the user's own Codex would let a command do, so that the sandbox never grants more."""

from __future__ import annotations

import os
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.codex.client import toml_value
from context_lifecycle.hosts.codex.install import Json, codex_server
from context_lifecycle.hosts.codex.record import HOME
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.host import expand
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import read_bytes

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Access

_MODES = {
    "read-only": ":read-only",
    "workspace-write": ":workspace",
    "danger-full-access": ":danger-full-access",
}
_KEYS = ("sandbox_mode", "sandbox_workspace_write", "default_permissions", "permissions")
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


def users_permissions(command: CommandLine) -> Permissions:
    def values(*names: str) -> list[str]:
        return take_option(command.args, *names)[0]

    cwd = os.path.realpath([".", *values("-C", "--cd")][-1])
    config = _read_config(command, cwd, values("-p", "--profile"), values("-c", "--config"))
    flagged, named = [None, *values("-s", "--sandbox")][-1], config.get("default_permissions")
    mode = flagged or config.get("sandbox_mode")
    roots = [cwd, *values("--add-dir")]
    if named and not flagged and mode != "read-only":
        profile = _flattened(named, config.get("permissions", {}))
    else:
        profile = _for_mode(mode or _default_mode(command, config, cwd), config)
    roots += [root for root, is_on in profile.pop("workspace_roots", {}).items() if is_on]
    return _resolved(profile, roots, command.variables)


def _read_config(
    command: CommandLine, cwd: str, profiles: Sequence[str], overrides: Sequence[str]
) -> Json:
    """As Codex itself merges it. Its server takes neither a profile nor --ignore-user-config."""
    layered = _profile_file(profiles[-1], command.variables) if profiles else {}
    settings = [*(f"{key}={toml_value(layered[key])}" for key in _KEYS if key in layered)]
    flags = [word for setting in (*settings, *overrides) for word in ("-c", setting)]
    with tempfile.TemporaryDirectory() as empty:
        is_ignored = "--ignore-user-config" in command.options
        env = {**command.env, **({"CODEX_HOME": empty} if is_ignored else {})}
        with codex_server(command.head, cwd, flags, env) as server:
            config = server.ask("config/read", {"cwd": cwd})["config"]
            required = server.ask("configRequirements/read", {})["requirements"] or {}
    if required.get("allowedPermissionProfiles"):
        raise Refused(
            "This Codex is managed, and takes only the permission profiles that are listed for it.",
            "drop --sandbox, or ask its administrator.",
        )
    return _merged({}, config)


def _profile_file(name: str, env: Mapping[str, str]) -> Json:
    path = f"{expand(HOME, env)}/{name}.config.toml"
    try:
        return tomllib.loads((read_bytes(path) or b"").decode("utf-8-sig"))
    except ValueError as error:
        raise InvalidFile(f"{path} is not valid TOML: {error}.", "mend it.") from None


def _merged(base: Json, over: Json) -> Json:
    """Table by table, without the nulls that stand for unset keys."""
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
        profile["network"] = {"enabled": bool(extras.get("network_access"))}
        profile["workspace_roots"] = dict.fromkeys(extras.get("writable_roots", ()), True)
        for key, entry in (("slash_tmp", ":slash_tmp"), ("tmpdir_env_var", ":tmpdir")):
            if extras.get(f"exclude_{key}"):
                del profile["filesystem"][entry]
    return profile


def _flattened(name: str, profiles: Json) -> Json:
    """With what it extends. Ours cannot extend it: on one path, Codex lets `write` beat `read`."""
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

"""Connecting Codex to a store of notes: by its instructions, and by opening its sandbox."""

from __future__ import annotations

import re
from collections.abc import Mapping

import tomlkit
from tomlkit.exceptions import TOMLKitError

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.codex.record import HOME
from context_lifecycle.hosts.host import expand
from context_lifecycle.io.file_edit import Change, text_of

_OURS = "added by cl memory connect"


def instruction_files(env: Mapping[str, str]) -> list[str]:
    """The user's own, the one that it loads first. A non-empty override hides the other."""
    plain, override = (expand(f"{HOME}/{n}", env) for n in ("AGENTS.md", "AGENTS.override.md"))
    return [override, plain] if (text_of(override) or "").strip() else [plain, override]


def settings_changes(
    project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
) -> list[Change]:
    return [_sandbox_change(expand(f"{HOME}/config.toml", env), store if connect else None)]


def _sandbox_change(path: str, store: str | None) -> Change:
    """Each root that `cl` adds is marked by a comment, so that the user's own are never removed."""
    before = text_of(path)
    try:
        config = tomlkit.parse((before or "").removeprefix("\ufeff"))
        if store is None:
            return Change(path, before, before and _without_our_roots(before))
        if "sandbox_workspace_write" not in config:
            config["sandbox_workspace_write"] = tomlkit.table().comment(_OURS)
        roots = config["sandbox_workspace_write"].setdefault("writable_roots", tomlkit.array())
        if store in roots:
            return Change(path, before, before)
        roots.add_line(store, comment=_OURS)
        roots.add_line(indent="")
        tomlkit.parse(after := tomlkit.dumps(config))
    except (TOMLKitError, AttributeError, TypeError) as error:
        problem = f"{path}: cannot edit sandbox_workspace_write.writable_roots: {error}."
        raise InvalidFile(problem, "mend the file by hand. Nothing was changed.") from None
    return Change(path, before, after)


def _without_our_roots(text: str) -> str | None:
    text = re.sub(rf'\r?\n[ \t]*".*",? # {_OURS}(\r?\n(?=\]))?', "", text)
    emptied = rf"(\r?\n)?\[sandbox_workspace_write\] # {_OURS}\s*writable_roots = \[\s*\]\s*?"
    return re.sub(rf"{emptied}(\Z|(?=\n\[))", "", text) or None

"""Pointing an agent at the store. Each function only plans, so a refusal comes before any write."""

from __future__ import annotations

import json
import os
import re
import shlex
import sysconfig
from collections.abc import Mapping

import tomlkit
from tomlkit.exceptions import TOMLKitError

from context_lifecycle.errors import InvalidFile, Refused, UsageError
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes, read_state
from context_lifecycle.memory.notes.listing import is_inside, note_files
from context_lifecycle.memory.storage.project_memory import ProjectMemory
from context_lifecycle.store.memory_location import LOCAL_FOLDER

# The Agent Memory Template's markers, so that a file never holds two protocols.
BEGIN = "<!-- BEGIN AGENT-MEMORY-PROTOCOL -->"
END = "<!-- END AGENT-MEMORY-PROTOCOL -->"
_CLAUDE_KEY = "autoMemoryDirectory"
_OURS = "added by cl memory connect"
_PROTOCOL = """\
## Shared memory

Facts that outlive a task are Markdown notes, shared with the user's other agents. {where}

- Before you rely on a preference, a convention or an earlier decision, run
  `{cl} memory recall "QUESTION"{flags}`. A `match` is the note that you asked for. `leads` are only
  similar, so read them before you cite them. With `ambiguous`, ask the user which is meant.
- When you learn a lasting fact, run `{cl} memory add NAME --type user|feedback|project|reference
  --description "WHEN IT MATTERS" --body "THE FACT, AND WHY"{flags}`.
  The same NAME updates a note, and `--supersedes OLD` retires one that was wrong.
- Keep one fact to a note. Leave out secrets, task progress and whatever the code already says.
- The user's present instructions and the files as they are now outrank any note.
"""


def plan(target: str, memory: ProjectMemory, connect: bool, env: Mapping[str, str]) -> list[Change]:
    """The edits that connect `claude`, `codex` or an instruction file, or that undo that."""
    if target == "claude":
        changes = _claude_changes(memory.project, memory.root, connect)
    elif target == "codex":
        # Its instructions are personal, and its login shell may drop a virtualenv from PATH.
        cl = os.path.join(sysconfig.get_path("scripts"), "cl")
        block = _protocol(memory, cl if os.path.isfile(cl) else "cl", is_global=True)
        changes = _codex_changes(memory.root, block if connect else None, env)
    elif not re.search(r"[./]", target) and not os.path.isfile(target):
        raise UsageError(
            f"{target!r} is no client or file.", "name claude, codex or a file's path."
        )
    else:
        path = os.path.abspath(os.path.expanduser(target))
        block = _protocol(memory, "cl", is_global=False)
        changes = [_block_change(path, memory.root, block if connect else None)]
    return [change for change in changes if change.is_needed]


def apply(changes: list[Change], memory: ProjectMemory, connect: bool) -> None:
    if connect:
        memory.created()
    for change in changes:
        change.apply()


def _protocol(memory: ProjectMemory, cl: str, is_global: bool) -> str:
    flags = f" --store {shlex.quote(memory.named)}" if memory.named else ""
    if is_global and not memory.named:
        where = f"Each project has its own, which\n`{cl} memory list` names and lists."
    else:
        folder = memory.root.removeprefix(f"{memory.project}/") if not is_global else memory.root
        where = f"They are in\n`{folder}`, where `MEMORY.md` lists them."
    return _PROTOCOL.format(where=where, cl=shlex.quote(cl), flags=flags)


def _claude_changes(project: str, store: str, connect: bool) -> list[Change]:
    """A folder that the user had chosen is remembered, and put back on disconnecting."""
    settings = SettingsFile(os.path.join(project, ".claude", "settings.local.json"))
    record = os.path.join(store, LOCAL_FOLDER, "displaced.json")
    displaced, present = read_state(record), settings.data.get(_CLAUDE_KEY)
    is_ours = isinstance(present, str) and os.path.realpath(os.path.expanduser(present)) == store
    if connect == is_ours:
        return []
    if not connect:
        settings.data[_CLAUDE_KEY] = displaced.get(settings.path)
        if settings.data[_CLAUDE_KEY] is None:
            del settings.data[_CLAUDE_KEY]
        return [settings.change()]
    settings.data[_CLAUDE_KEY] = store
    if displaced.get(settings.path) == present:
        return [settings.change()]
    kept = json.dumps({**displaced, settings.path: present}) + "\n"
    return [Change(record, _text_of(record), kept), settings.change()]


def notes_left_behind(memory: ProjectMemory, env: Mapping[str, str]) -> str | None:
    """Claude Code's own folder for the project, if it holds notes that it will no longer load."""
    home = env.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
    name = re.sub(r"[^A-Za-z0-9]", "-", memory.project)
    native = os.path.realpath(os.path.join(home, "projects", name, "memory"))
    return native if native != memory.root and any(note_files(native)) else None


def _codex_changes(store: str, block: str | None, env: Mapping[str, str]) -> list[Change]:
    """The block in Codex's instructions, and its sandbox opened to the store. None undoes it."""
    home = env.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    plain, override = (os.path.join(home, n) for n in ("AGENTS.md", "AGENTS.override.md"))
    loaded, other = (override, plain) if (_text_of(override) or "").strip() else (plain, override)
    files = [loaded] if block else [loaded, other]
    sandbox = _sandbox_change(os.path.join(home, "config.toml"), store if block else None)
    return [*(_block_change(path, store, block) for path in files), sandbox]


def _block_change(path: str, store: str, block: str | None) -> Change:
    """Put the block in an instruction file, or with None take it out. All else stays as it is."""
    if block and is_inside(store, path):
        raise Refused(f"{path} lies in the store.", "name an instruction file outside it.")
    before = _text_of(path)
    text = before or ""
    newline = "\r\n" if "\r\n" in text else "\n"
    marked = f"{BEGIN}\n{block}{END}".replace("\n", newline)
    markers = list(re.finditer(r"(?:<!--\s*)?(?:BEGIN|END) AGENT-MEMORY-PROTOCOL(?:\s*-->)?", text))
    if not markers:
        gap, tail = (newline, newline) if text.endswith("\n") else (newline * 2, "")
        appended = text + gap + marked + tail if text else marked + newline
        return Change(path, before, appended if block else before)
    if [marker[0] for marker in markers] != [BEGIN, END]:
        line = text.count("\n", 0, markers[0].start()) + 1
        fix = f"leave one {BEGIN} and then one {END}, or neither. Nothing was changed."
        raise InvalidFile(f"{path}:{line}: the memory block's markers are broken.", fix)
    head, tail = text[: markers[0].start()], text[markers[1].end() :]
    if block:
        return Change(path, before, head + marked + tail)
    if head.endswith(newline * 2):
        head = head.removesuffix(newline if tail else newline * 2)
    rest = head + tail.removeprefix(newline)
    return Change(path, before, rest if rest or os.path.islink(path) else None)


def _sandbox_change(path: str, store: str | None) -> Change:
    """Each root that `cl` adds is marked by a comment, so that the user's own are never removed."""
    before = _text_of(path)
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


def _text_of(path: str) -> str | None:
    data = read_bytes(path)
    if data and b"\0" in data:
        raise InvalidFile(f"{path} is not UTF-8 text.", "save it as UTF-8.")
    return None if data is None else data.decode("utf-8", "surrogateescape")

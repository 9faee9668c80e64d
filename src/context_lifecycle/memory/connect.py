"""Pointing an agent at the store. Each function only plans, so a refusal comes before any write."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
import shlex
import sysconfig
from collections.abc import Iterable, Mapping

from context_lifecycle.config.paths import INDEX_NAME, LOCAL_FOLDER
from context_lifecycle.errors import InvalidFile, Refused, UsageError
from context_lifecycle.hosts import registry
from context_lifecycle.io.file_edit import Change, text_of
from context_lifecycle.io.files import read_bytes, read_state
from context_lifecycle.memory import note_store
from context_lifecycle.memory.catalog import Entry
from context_lifecycle.memory.note import file_in, is_inside, note_files, parse_note, store_files
from context_lifecycle.memory.project_memory import ProjectMemory

_RECORD = f"{LOCAL_FOLDER}/imported.json"  # so that a note deleted since does not come back

# The Agent Memory Template's markers, so that a file never holds two protocols.
BEGIN = "<!-- BEGIN AGENT-MEMORY-PROTOCOL -->"
END = "<!-- END AGENT-MEMORY-PROTOCOL -->"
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


# Copying a host's own notes into the store. Nothing is overwritten, and the originals stay.


def plan_import(folders: Iterable[str], store: str, host: str) -> list[Change]:
    """Plans the copies. If they are stopped at any point, they can be planned again."""
    real = map(os.path.realpath, folders)
    sources = [
        f for f in real if f != store and not is_inside(store, f) and not is_inside(f, store)
    ]
    imported = read_state(os.path.join(store, _RECORD))
    before = _text(file_in(store, INDEX_NAME))
    index, copies = before or "", []
    for source in sources:
        targets, entries = {}, []
        notes = dict(note_files(source))
        for path in sorted(path for path, _ in store_files(source)):
            data = read_bytes(os.path.join(source, path)) or b""
            digest = hashlib.sha256(data).hexdigest()
            if imported.get(os.path.join(source, path)) == digest:
                continue
            imported[os.path.join(source, path)] = digest
            targets[path] = path if path == INDEX_NAME else _free_name(store, path, data, host)
            if path != INDEX_NAME and read_bytes(target := file_in(store, targets[path])) is None:
                copies.append(Change(target, None, data.decode("utf-8", "surrogateescape")))
            if path in notes:
                note = parse_note(targets[path], data)
                entries.append(Entry(note.path, digest, note.name, note.description, note.type))
        theirs = _text(os.path.join(source, INDEX_NAME)) if targets else None
        index = note_store.with_lines_of(index, theirs or "", targets)
        listed = set(note_store.file_links(index))
        index = note_store.updated_index(index, [e for e in entries if e.path not in listed], ())
    if not imported:
        return []
    record = os.path.join(store, _RECORD)
    return [
        *copies,
        Change(file_in(store, INDEX_NAME), before, index),
        Change(record, _text(record), json.dumps(imported, indent=1) + "\n"),
    ]


def _free_name(store: str, path: str, data: bytes, host: str) -> str:
    """Returns the file's own name, or a new one if a different file has that."""
    stem, suffix = os.path.splitext(path)
    numbered = (f"{stem}-{host}-{n}{suffix}" for n in itertools.count(2))
    names = itertools.chain([path, f"{stem}-{host}{suffix}"], numbered)
    return next(name for name in names if read_bytes(file_in(store, name)) in (None, data))


def _text(path: str) -> str | None:
    data = read_bytes(path)
    return None if data is None else data.decode("utf-8", "surrogateescape")


def hosts() -> list[str]:
    """Returns those that can be connected by name."""
    return [host.name for host in registry.client_hosts()]


def plan(target: str, memory: ProjectMemory, connect: bool, env: Mapping[str, str]) -> list[Change]:
    """Returns the edits that connect a host or an instruction file, or that undo that."""
    if target in hosts():
        changes = _host_changes(target, memory, connect, env)
    elif not re.search(r"[./]", target) and not os.path.isfile(target):
        fix = f"name {', '.join(hosts())} or a file's path."
        raise UsageError(f"{target!r} is no client or file.", fix)
    else:
        path = os.path.abspath(os.path.expanduser(target))
        block = _protocol(memory, "cl", is_global=False)
        changes = [_block_change(path, memory.root, block if connect else None)]
    return [change for change in changes if change.is_needed]


def carry_out(
    target: str, memory: ProjectMemory, connect: bool, env: Mapping[str, str]
) -> list[Change]:
    changes = plan(target, memory, connect, env)
    with contextlib.ExitStack() as held:
        if connect:  # planned again, now that nobody else can add a note
            held.enter_context(memory.created().locked())
            changes = plan(target, memory, connect, env)
        for change in changes:
            change.apply()
    return changes


def _host_changes(
    name: str, memory: ProjectMemory, connect: bool, env: Mapping[str, str]
) -> list[Change]:
    """Its notes are copied first: if that fails, it goes on loading its own."""
    installer, store = registry.installer_for(name), memory.root
    where = (memory.project, store, os.path.join(store, LOCAL_FOLDER, "displaced.json"))
    own = installer.own_note_folders(*where, env) if connect else []
    # Its instructions are personal, and its login shell may drop a virtualenv from PATH.
    cl = os.path.join(sysconfig.get_path("scripts"), "cl")
    block = _protocol(memory, cl if os.path.isfile(cl) else "cl", is_global=True)
    files = installer.instruction_files(env)[: 1 if connect else None]
    return [
        *plan_import(own, store, name),
        *(_block_change(path, store, block if connect else None) for path in files),
        *installer.memory_changes(*where, connect, env),
    ]


def _protocol(memory: ProjectMemory, cl: str, is_global: bool) -> str:
    flags = f" --store {shlex.quote(memory.named)}" if memory.named else ""
    if is_global and not memory.named:
        where = f"Each project has its own, which\n`{cl} memory list` names and lists."
    else:
        folder = memory.root.removeprefix(f"{memory.project}/") if not is_global else memory.root
        where = f"They are in\n`{folder}`, where `MEMORY.md` lists them."
    return _PROTOCOL.format(where=where, cl=shlex.quote(cl), flags=flags)


def _block_change(path: str, store: str, block: str | None) -> Change:
    """Puts the block in an instruction file, or with None takes it out. All else stays."""
    if block and is_inside(store, path):
        raise Refused(f"{path} lies in the store.", "name an instruction file outside it.")
    before = text_of(path)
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

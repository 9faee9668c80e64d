"""The shapes that the hosts' tools take, and the action that a call comes to.

Each host's adapter has a table, `tools`, from a tool's name to its shape. A shape's fields name
the tool's arguments; several names, separated by spaces, are alternatives.
"""

from __future__ import annotations

import os

from context_lifecycle.errors import InvalidPayload
from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.hosts.events import text_at
from context_lifecycle.hosts.registry import adapter_for
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from context_lifecycle.guard.action import EffectKind
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.hosts.events import ToolCall

    Tools = dict[str, Callable[[ToolCall, str, Places], Action]]


def _texts(call: ToolCall, keys: str) -> list[str]:
    """Returns the texts under these arguments, each of which may be a list."""
    given = (call.input.get(key) for key in keys.split())
    values = (value for one in given for value in (one if isinstance(one, list) else [one]))
    return [value for value in values if isinstance(value, str)]


def _required(call: ToolCall, keys: str) -> list[str]:
    if not (texts := _texts(call, keys)):
        raise InvalidPayload(f"The {call.tool} call has no text under `{keys.split()[0]}`.")
    return texts


def _on_paths(kind: EffectKind, paths: list[str], cwd: str, places: Places) -> tuple[Effect, ...]:
    from context_lifecycle.shell.paths import path_effects  # only a call needs it

    return tuple(e for path in paths for e in path_effects(kind, path, cwd=cwd, places=places))


class Shell(Record):
    command: str = "command"
    folder: str = ""  # where the command starts
    aliases: tuple[str, ...] = ("Bash",)

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        from context_lifecycle.shell.analysis import analyse
        from context_lifecycle.shell.paths import absolute

        command = "\n".join(_required(call, self.command))
        if folder := text_at(call.input, *self.folder.split()):
            cwd = absolute(folder, cwd)
        action = analyse(command, tool=call.tool, cwd=cwd, places=places, env=os.environ)
        return action.replace(aliases=self.aliases)


class Read(Record):
    path: str

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        effects = _on_paths("read", _required(call, self.path), cwd, places)
        return Action(tool=call.tool, kind="file", effects=effects, aliases=("Read",))


class List(Record):
    """Shows the names in a folder."""

    path: str

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        effects = _on_paths("list", _texts(call, self.path) or ["."], cwd, places)
        return Action(tool=call.tool, kind="file", effects=effects, aliases=("Read", "Glob"))


class Write(Record):
    path: str
    text: str  # what is written, here or in each item of an `edits` list
    aliases: tuple[str, ...] = ("Write",)

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        edits = call.input.get("edits")
        parts = [call.input, *(edits if isinstance(edits, list) else ())]
        texts = (text_at(one, *self.text.split()) for one in parts if isinstance(one, dict))
        return Action(
            tool=call.tool,
            kind="file",
            effects=_on_paths("write", _required(call, self.path), cwd, places),
            new_text="\n".join(texts),
            aliases=self.aliases,
        )


class Edit(Write):
    aliases: tuple[str, ...] = ("Edit",)


class Patch(Record):
    """Applies a patch in the `*** Begin Patch` format."""

    text: str

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        from context_lifecycle.shell.patch import read_patch

        effects, added = read_patch("\n".join(_required(call, self.text)), cwd=cwd, places=places)
        aliases = ("Edit", "Write", *(["Bash"] if call.parent_id else []))
        return Action(tool=call.tool, kind="file", effects=effects, new_text=added, aliases=aliases)


class Search(Record):
    """Looks into the files below a folder."""

    path: str
    glob: str = ""  # which files
    splits_glob: bool = False  # on spaces, and on commas outside braces

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        effects = self._effects("search", call, cwd, places)
        if call.input.get("output_mode") in ("files_with_matches", "count"):
            effects = tuple(effect.replace(manner="count") for effect in effects)
        return Action(tool=call.tool, kind="file", effects=effects, aliases=("Grep",))

    def _effects(
        self, kind: EffectKind, call: ToolCall, cwd: str, places: Places
    ) -> tuple[Effect, ...]:
        from context_lifecycle.shell.paths import search_effects

        globs = _texts(call, self.glob)
        if self.splits_glob:
            words = " ".join(globs).split()
            globs = [g for w in words for g in ([w] if "{" in w and "}" in w else w.split(","))]
        return tuple(
            effect
            for path in _texts(call, self.path) or [""]
            for glob in list(filter(None, globs)) or [""]
            for effect in search_effects(kind, path=path, pattern=glob, cwd=cwd, places=places)
        )


class Glob(Search):
    """Finds files by name."""

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        effects = self._effects("list", call, cwd, places)
        return Action(tool=call.tool, kind="file", effects=effects, aliases=("Glob",))


class Fetch(Record):
    url: str = "url"
    in_prose: bool = False  # the argument is a text with addresses somewhere in it

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        urls = _required(call, self.url)
        if self.in_prose:
            import re

            found = re.findall(r"(?i)\bhttps?://[^\s<>\"'`]+", " ".join(urls))
            urls = [url.rstrip(".,;:!?)") for url in found]
        effects = tuple(Effect(kind="fetch", target=url) for url in urls)
        return Action(tool=call.tool, kind="fetch", effects=effects, aliases=("WebFetch",))


class Spawn(Record):
    """Starts one subagent."""

    prompt: str

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        prompt = text_at(call.input, *self.prompt.split())
        return Action(tool=call.tool, kind="spawn", prompt=prompt, aliases=("Agent", "Task"))


class Finish(Record):
    """Hands a subagent's result back, which is how it stops."""

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        return Action(tool=call.tool, kind="finish")


class Harmless(Record):
    """Touches no file, and runs nothing."""

    def __call__(self, call: ToolCall, cwd: str, places: Places) -> Action:
        return Action(tool=call.tool)


HARMLESS = Harmless()


def action_for(call: ToolCall, cwd: str, places: Places, host: str = "plain") -> Action:
    """A name that the host does not list may still be one of those that any host can send."""
    for name in (host, "plain"):
        if shape := adapter_for(name).tools.get(call.tool):
            return shape(call, cwd, places)
    from context_lifecycle.shell.unlisted_tool import guess_action

    return guess_action(call.tool, call.input, cwd, places)

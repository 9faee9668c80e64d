"""What each of the hosts' tools does with its input. No names clash, so one table serves."""

from __future__ import annotations

import os

from context_lifecycle.errors import InvalidPayload
from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.hosts.events import text_at
from context_lifecycle.io.files import read_bytes
from context_lifecycle.shell.paths import path_effects, search_effects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from context_lifecycle.guard.action import EffectKind
    from context_lifecycle.guard.places import Places
    from context_lifecycle.hosts.events import ToolCall

_PATH_KEYS = ("file_path", "notebook_path", "path")
_TEXT_KEYS = ("content", "new_string", "new_source")
# What an MCP tool that names a path is taken to do with it, by a word in its name.
_MCP_VERBS: dict[str, EffectKind] = {
    **dict.fromkeys(("write", "edit", "create", "save", "append", "move", "replace"), "write"),
    **dict.fromkeys(("delete", "remove"), "delete"),
    **dict.fromkeys(("read", "open", "view"), "read"),
}
_MCP_SHELLS = {"bash", "command", "exec", "execute", "run", "shell", "terminal"}


def _required(call: ToolCall, *keys: str) -> str:
    if not any(isinstance(call.input.get(key), str) for key in keys):
        raise InvalidPayload(f"The {call.tool} call has no text under `{keys[0]}`.")
    return text_at(call.input, *keys)


def _shell(call: ToolCall, cwd: str, places: Places) -> Action:
    from context_lifecycle.shell.analysis import analyse

    command = _required(call, "command")
    return analyse(command, tool=call.tool, cwd=cwd, places=places, env=os.environ)


def _monitor(call: ToolCall, cwd: str, places: Places) -> Action:
    socket = call.input.get("ws")
    if not socket:
        return _shell(call, cwd, places)
    url = text_at(socket, "url") if isinstance(socket, dict) else str(socket)
    return Action(tool=call.tool, kind="fetch", effects=(Effect(kind="fetch", target=url),))


def _read(call: ToolCall, cwd: str, places: Places) -> Action:
    effects = path_effects("read", _required(call, *_PATH_KEYS), cwd=cwd, places=places)
    return Action(tool=call.tool, kind="file", effects=effects, aliases=("Read",))


def _write(call: ToolCall, cwd: str, places: Places) -> Action:
    effects = path_effects("write", _required(call, *_PATH_KEYS), cwd=cwd, places=places)
    return Action(tool=call.tool, kind="file", effects=effects, new_text=_new_text(call))


def _new_text(call: ToolCall) -> str:
    edits = call.input.get("edits")
    parts = [call.input, *(edits if isinstance(edits, list) else ())]
    return "\n".join(text_at(part, *_TEXT_KEYS) for part in parts if isinstance(part, dict))


def _patch(call: ToolCall, cwd: str, places: Places) -> Action:
    from context_lifecycle.shell.patch import read_patch

    effects, added = read_patch(_required(call, "command", "input"), cwd=cwd, places=places)
    aliases = ("Edit", "Write", *(["Bash"] if call.parent_id else []))
    return Action(tool=call.tool, kind="file", effects=effects, new_text=added, aliases=aliases)


def _search(call: ToolCall, cwd: str, places: Places) -> Action:
    is_glob = call.tool == "Glob"
    effects = search_effects(
        "list" if is_glob else "search",
        path=text_at(call.input, "path"),
        pattern=text_at(call.input, "pattern" if is_glob else "glob"),
        cwd=cwd,
        places=places,
    )
    return Action(tool=call.tool, kind="file", effects=effects)


def _fetch(call: ToolCall, cwd: str, places: Places) -> Action:
    effects = (Effect(kind="fetch", target=_required(call, "url")),)
    return Action(tool=call.tool, kind="fetch", effects=effects)


def _spawn(call: ToolCall, cwd: str, places: Places) -> Action:
    prompt = text_at(call.input, "prompt", "message")
    return Action(tool=call.tool, kind="spawn", prompt=prompt, aliases=("Agent", "Task"))


def _workflow(call: ToolCall, cwd: str, places: Places) -> Action:
    return Action(tool=call.tool, kind="launcher")


def _skill(call: ToolCall, cwd: str, places: Places) -> Action:
    """A fork that is not found here, such as a plugin's, is still counted when it starts."""
    name = os.path.basename(text_at(call.input, "skill")).replace("\0", "")[:200]
    for root in (places.checkout, places.home):
        for file in (f"skills/{name}/SKILL.md", f"commands/{name}.md"):
            header = (read_bytes(f"{root}/.claude/{file}", 8192) or b"").partition(b"\n---")[0]
            if b"\ncontext:fork" in header.translate(None, b" \"'"):
                return Action(tool=call.tool, kind="launcher")
    return Action(tool=call.tool)


def _mcp(call: ToolCall, cwd: str, places: Places) -> Action:
    """Its effects are opaque, but a command, path or address that it plainly names is judged."""
    words = call.tool.rpartition("__")[2].lower().replace("-", "_").split("_")
    if _MCP_SHELLS.intersection(words) and text_at(call.input, "command"):
        return _shell(call, cwd, places).replace(literal_argv=())
    kind = next((_MCP_VERBS[word] for word in words if word in _MCP_VERBS), None)
    effects = [Effect(kind="unknown", target=call.tool)]
    if kind and not {"owner", "repo", "bucket"}.intersection(call.input):  # else it is remote
        for path in filter(None, (text_at(call.input, key) for key in _PATH_KEYS)):
            effects += path_effects(kind, path, cwd=cwd, places=places)
    if url := text_at(call.input, "url"):
        effects.append(Effect(kind="fetch", target=url))
    new_text = _new_text(call) if kind == "write" else ""
    return Action(tool=call.tool, effects=tuple(effects), new_text=new_text)


TOOLS: dict[str, Callable[[ToolCall, str, Places], Action]] = {
    **dict.fromkeys(("Bash", "PowerShell"), _shell),
    **dict.fromkeys(("Read", "view_image"), _read),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), _write),
    **dict.fromkeys(("Glob", "Grep"), _search),
    **dict.fromkeys(("Agent", "Task", "spawn_agent", "collaborationspawn_agent"), _spawn),
    "Monitor": _monitor,
    "apply_patch": _patch,
    "WebFetch": _fetch,
    "Workflow": _workflow,
    "Skill": _skill,
}


def action_for(call: ToolCall, cwd: str, places: Places) -> Action:
    translate = _mcp if call.tool.startswith("mcp__") else TOOLS.get(call.tool)
    return translate(call, cwd, places) if translate else Action(tool=call.tool)

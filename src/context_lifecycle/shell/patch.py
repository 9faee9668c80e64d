"""The files that a patch changes."""

from __future__ import annotations

from itertools import pairwise

from context_lifecycle.shell.paths import path_effects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.action import Effect, EffectKind
    from context_lifecycle.guard.facts import Places

_HEADERS = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")


def read_patch(text: str, *, cwd: str, places: Places) -> tuple[tuple[Effect, ...], str]:
    """Returns the effects of a `*** Begin Patch` patch, and the text that it adds."""
    changes: dict[tuple[EffectKind, str], None] = {}
    added = []
    updating = ""
    for line in text.split("\n"):
        if line.startswith("+"):
            added.append(line[1:].removesuffix("\r"))
            continue
        if updating and line.startswith(" "):  # context, even if it looks like a header
            continue
        header, _, path = line.strip().partition(":")
        path = path.strip()
        if header not in _HEADERS or not path:
            continue
        if header == "*** Move to" and updating:
            changes["delete", updating] = None
        changes["delete" if header == "*** Delete File" else "write", path] = None
        updating = path if header in ("*** Update File", "*** Move to") else ""
    effects = [
        e for kind, path in changes for e in path_effects(kind, path, cwd=cwd, places=places)
    ]
    return tuple(effects), "\n".join(added)


def diff_paths(text: str, strip: int) -> list[str]:
    """Returns the files that a unified diff names, less `strip` leading folders."""
    paths = []
    lines = text.split("\n")
    for line, following in pairwise(lines):
        if line.startswith("--- ") and following.startswith("+++ "):
            for header in (line, following):
                path = header[4:].partition("\t")[0].strip().strip('"')
                if path != "/dev/null":
                    paths.append(path.split("/", strip)[-1])
        elif line.startswith(("rename from ", "rename to ")):
            paths.append(line.split(" ", 2)[2].strip())
    return list(dict.fromkeys(paths))

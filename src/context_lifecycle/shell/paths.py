"""A path as it was typed to the place that it names."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN, Effect
from context_lifecycle.guard.safety.entries import alternatives, is_glob, without_private
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.action import EffectKind
    from context_lifecycle.guard.facts import Places

LONGEST_PATH = 4096
STREAMS = ("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty", "/proc/self/fd/")


def encodable(text: str) -> str:
    """Bytes that are not UTF-8 travel as surrogates, which are kept. Others name nothing."""
    try:
        os.fsencode(text)
    except UnicodeError:
        return text.encode(errors="replace").decode()
    return text


def absolute(path: str, cwd: str) -> str:
    """Joins without normalising, since `link/..` is not `.`."""
    path = path.partition("\0")[0]
    if len(path) > LONGEST_PATH:  # no system call takes it, but a tool may tidy it first
        path = os.path.normpath(path)[:LONGEST_PATH]
    if not path.isascii():
        path = encodable(path)
    path = without_private(path)
    return path if path.startswith(("/", UNKNOWN)) else f"{cwd.rstrip('/')}/{path}"


def real(path: str) -> str:
    try:
        return path if path.startswith(UNKNOWN) else os.path.realpath(path)
    except (OSError, ValueError, RecursionError):
        return os.path.normpath(path)


def locate(kind: EffectKind, path: str, places: Places, *, follow: bool = True) -> Effect:
    """Makes an effect on an absolute path. Without `follow`, a final symlink is the target."""
    if path.startswith(UNKNOWN):
        return Effect(kind=kind, target=path)
    named = "/" + os.path.normpath(path).lstrip("/")
    if named.startswith(STREAMS):  # these resolve to the hook's own descriptors
        return Effect(kind=kind, target=named)
    folder, name = os.path.split(path)
    whole = follow or name in ("", ".", "..")
    target = real(path) if whole else os.path.join(real(folder), name)
    effect = Effect(kind=kind, target=target)
    if kind == "write" and UNKNOWN not in target and not os.path.lexists(target):
        effect = effect.replace(is_new=True)
    if named != target:
        effect = effect.replace(named=named)
    if "/.." in path and is_under(path, places.checkout) and not is_under(named, places.checkout):
        effect = effect.replace(climbed=True)
    return effect


def _expand_home(path: str, places: Places) -> str:
    return places.home + path[1:] if places.home and is_under(path, "~") else path


def path_effects(
    kind: EffectKind, raw_path: str, *, cwd: str, places: Places, recursive: bool = False
) -> tuple[Effect, ...]:
    """Returns what a file tool does to the path that it was given."""
    path = absolute(_expand_home(raw_path.replace(UNKNOWN, "?"), places), cwd)
    # A tool may or may not tidy `link/..` before it opens the file, so both readings count.
    readings = (path, os.path.normpath(path)) if "/.." in path else (path,)
    effects: dict[str, Effect] = {}
    for reading in readings:
        effect = locate(kind, reading, places, follow=kind != "delete")
        effects.setdefault(effect.target, effect.replace(recursive=True) if recursive else effect)
    return tuple(effects.values())


def search_effects(
    kind: EffectKind, *, path: str, pattern: str, cwd: str, places: Places
) -> tuple[Effect, ...]:
    """Returns what a search of `path` for the files that match `pattern` looks at."""
    root = absolute(_expand_home(path or ".", places), cwd)
    if os.path.isfile(root):
        return path_effects("read" if kind == "search" else kind, root, cwd=cwd, places=places)
    effects: list[Effect] = []
    for glob in alternatives("" if pattern.startswith("!") else pattern[:LONGEST_PATH]):
        parts = _expand_home(glob, places).split("/")
        fixed = next((i for i, part in enumerate(parts) if is_glob(part)), len(parts))
        start = absolute("/".join(parts[:fixed]) or ("/" if glob[:1] == "/" else "."), root)
        effects += path_effects(kind, start, cwd=cwd, places=places, recursive=True)
        if kind == "search" and parts[-1].strip("*"):
            # Naming the files, as `.env*` or `*.pem` does, asks for them wherever they are.
            name = parts[-1].rstrip("*")
            effects.append(Effect(kind="read", target=f"{UNKNOWN}/{name}"))
    return tuple(effects)

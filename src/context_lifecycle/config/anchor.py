"""Finds the anchor: the directory that a config binds, and whose sessions are kept together.

An anchor's state is stored under its path, and follows it when its folder is renamed or moved. One
file tells which folder was at each path, so the first `cl` to meet a folder under a new path can
move it all. A copy counts as another folder.
"""

from __future__ import annotations

import os

from context_lifecycle.config.paths import (
    UserPaths,
    config_file,
    context_dir,
    last_config_file,
    outside_dir,
    own_config_file,
    own_context_dir,
    preset_config_file,
    runs_dir,
    snapshots_dir,
)
from context_lifecycle.errors import CLError
from context_lifecycle.io.checkouts import SOURCE_FILE, checkout_of, common_git_dir, main_checkout
from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import (
    Lock,
    read_bytes,
    read_state,
    read_text,
    write_atomic,
    write_state,
)
from context_lifecycle.record import Record
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


# The folders that are named after an anchor, each with its files that hold absolute paths.
_STORES = (
    (outside_dir, ()),
    (runs_dir, ("*/run.json",)),
    (snapshots_dir, ("sessions/*/state.json", "sessions/*/steps.jsonl")),
)


# Following a folder that has moved.


class Folder(Record):
    """What tells a folder from every other, wherever it is."""

    device: int = 0
    inode: int = 0  # which a rename keeps and a copy does not; it is reused after a deletion
    birth: int = 0  # the time of a file that is written once, which some copies keep too
    earlier: tuple[str, ...] = ()  # its former paths, the latest first

    def is_renamed_as(self, other: Folder) -> bool:
        return (self.birth, self.inode) == (other.birth, other.inode)


def _folder_at(anchor: str) -> Folder | None:
    checkout = checkout_of(anchor)
    in_git = [
        f"{common_git_dir(checkout)}/{n}" for n in ("description", "objects/info") if checkout
    ]
    born = next(filter(os.path.exists, (*in_git, f"{anchor}/.context/tmp/.gitignore")), None)
    if not born or not os.path.isdir(anchor):
        return None
    found = os.lstat(anchor)
    return Folder(device=found.st_dev, inode=found.st_ino, birth=os.stat(born).st_mtime_ns)


def _known() -> dict[str, Folder]:
    stored = read_state(UserPaths(os.environ).folders)
    return {path: Folder(**fields) for path, fields in stored.items()}


def former_paths(anchor: str) -> tuple[str, ...]:
    return tuple(_known().get(anchor, Folder()).earlier)


def present_path(path: str, anchor: str) -> str:
    """Returns where a file is now, given its path in a journal, which is never rewritten."""
    for former in () if path.startswith(f"{anchor}/") else former_paths(anchor):
        if is_under(path, former):
            return anchor + path.removeprefix(former)
    return path


def follow_move(anchor: str, *, has_state: bool = False) -> str:
    """Fetches the anchor's state from its former path, if it has moved. Returns the anchor.

    `has_state` says that something is being stored for it, so that it must be known from now on.
    """
    try:
        here, known = _folder_at(anchor), _known()
        if not here or (anchor in known and known[anchor].is_renamed_as(here)):
            return anchor
        has_state = has_state or any(os.path.isdir(store(anchor)) for store, _ in _STORES)
        if has_state or anchor in known or _origin(anchor, here, known):
            file = UserPaths(os.environ).folders
            os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
            with Lock(f"{file}.lock"):
                known = _known()
                _settle(anchor, here, known)
                write_state(file, {path: folder.given() for path, folder in known.items()})
    except OSError:
        pass  # a sandbox may only look, and the next `cl` outside it does the work
    return anchor


def _origin(anchor: str, here: Folder, known: dict[str, Folder]) -> str:
    """Finds the path that the folder has left. A move to another disk gives it a new inode."""
    for path, folder in known.items():
        if path != anchor and folder.birth == here.birth:
            there = _folder_at(path)
            was_renamed = folder.inode == here.inode and not (there and folder.is_renamed_as(there))
            if was_renamed or (folder.device != here.device and not there):
                return path
    return ""


def _settle(anchor: str, here: Folder, known: dict[str, Folder]) -> None:
    origin, before = _origin(anchor, here, known), known.get(anchor)
    if before and (origin or (before.birth != here.birth and before.inode != here.inode)):
        # Another repository was here. Its state waits under a path of its own, in case it turns up.
        aside = f"{anchor}.was-{before.inode}-{before.birth}"
        _move(anchor, aside)
        known[aside] = known.pop(anchor).replace(earlier=(anchor, *before.earlier))
        before = None
    if origin:
        _move(origin, anchor)
        known[anchor] = here.replace(earlier=(origin, *known.pop(origin).earlier))
    elif not before:
        known[anchor] = here
    elif before.inode == here.inode or before.device != here.device:  # and not a copy in its place
        known[anchor] = here.replace(earlier=before.earlier)


def _move(old: str, new: str) -> None:
    """Moves the stores and corrects the paths in them. After a kill it can be done again."""
    import glob

    user = UserPaths(os.environ)
    files = [user.manifests, *glob.glob(f"{glob.escape(user.trust)}/*")]
    # A working copy stays where it is, since its environments hold its path.
    for file in glob.glob(f"{glob.escape(user.worktrees)}/*/*/*/.git/{SOURCE_FILE}"):
        if is_under(source := read_text(file), old):
            write_atomic(file, new + source.removeprefix(old))
    for store, patterns in _STORES:
        if os.path.isdir(store(old)):
            if os.path.isdir(store(new)):  # left by a repository that was never known by its folder
                os.rename(store(new), f"{store(new)}.was-{os.urandom(4).hex()}")
            os.rename(store(old), store(new))
        files += [file for p in patterns for file in glob.glob(f"{glob.escape(store(new))}/{p}")]
    # It may be a folder above the anchor that has moved, with more of the work in it.
    while os.path.basename(old) == os.path.basename(new) and not os.path.isdir(
        os.path.dirname(old)
    ):
        old, new = os.path.dirname(old), os.path.dirname(new)
    before, after = (dumps(path)[:-1].encode() for path in (old, new))
    for file in files:
        text = read_bytes(file) or b""
        corrected = text.replace(before + b"/", after + b"/").replace(before + b'"', after + b'"')
        if corrected != text:
            found = os.stat(file)
            write_atomic(file, corrected)
            os.utime(file, ns=(found.st_atime_ns, found.st_mtime_ns))


def anchor_from_env(env: Mapping[str, str]) -> str | None:
    named = env.get("CL_ANCHOR", "")
    if not named.strip():
        return None
    for spelling in (named, named.strip()):
        if os.path.isdir(spelling):
            return follow_move(os.path.realpath(spelling))
    raise CLError(
        f"CL_ANCHOR names {named}, which is not a directory.",
        "run `unset CL_ANCHOR CL_SESSION_ID`, or start a new session.",
    )


def configured_anchor(start: str) -> str | None:
    """Finds the closest config at or above `start`, or the place of one that a branch lacks.

    A worktree uses its main checkout's.
    """
    start = os.path.realpath(start)
    checkout = checkout_of(start)
    in_main = main_checkout(checkout) + start[len(checkout) :] if checkout else start
    for folder in dict.fromkeys((in_main, start)):
        while not _has_config(folder) and folder != "/":
            folder = os.path.dirname(folder)
        if _has_config(folder):
            return follow_move(folder)
    return None


def _has_config(folder: str) -> bool:
    return bool(own_config_file(folder)) or os.path.exists(last_config_file(folder))


def users_anchor(start: str) -> str | None:
    """Finds the repository around `start`, if the user's config binds it or once did."""
    checkout = checkout_of(os.path.realpath(start))
    anchor = checkout and follow_move(main_checkout(checkout))
    if not anchor or (config := config_file(anchor)) == preset_config_file(anchor):
        return None
    return anchor if config or is_kept_outside(anchor) else None


def runs_anchor(start: str) -> str | None:
    """Finds the place around `start` where a run saved the default preset.

    Commands look here and the hook does not, so a client that the person starts stays unguarded.
    """
    checkout = checkout_of(start := os.path.realpath(start))
    anchor = main_checkout(checkout) if checkout else start
    return anchor if os.path.exists(preset_config_file(anchor)) else None


def nearest_anchor(start: str) -> str | None:
    return configured_anchor(start) or users_anchor(start)


def is_kept_outside(anchor: str) -> bool:
    """Tells whether its state lies in the user's folder, and not in the repository."""
    return context_dir(anchor) != own_context_dir(anchor)


def find_anchor(cwd: str, env: Mapping[str, str]) -> str | None:
    return anchor_from_env(env) or nearest_anchor(cwd)

"""One file at one moment, the store that holds its bytes, and the limits on what is kept."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import unicodedata
import zlib

from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence


_MOST_SYNCED_SINGLY = 500
MAX_FILE_BYTES = 25 << 20
MAX_SNAPSHOT_BYTES = 250 << 20  # of new bytes, so that no hook runs into its host's time limit
MAX_SNAPSHOT_FILES = 10_000
MAX_SESSION_BYTES = 2 << 30
LINK_MODE = stat.S_IFLNK | 0o777

# Why a file's bytes are not kept. Each completes "it is ...".
TOO_LARGE = f"larger than {MAX_FILE_BYTES >> 20} MB"
SENSITIVE = "a sensitive file"
UNREADABLE = "not readable"
OVER_LIMIT = "past the limit on what snapshots keep"
IGNORED = "ignored by Git"
OUTSIDE = "outside every repository"
NESTED = "a repository of its own"
ONLY_COPY = "perhaps the only copy of a file that could not be kept"


def name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Blobs:
    """Stores the bytes of files by their hash. It reads all of `folders` and writes to the last.

    Each session has its own folder, so removing a session removes its bytes. Equal bytes are hard
    links to one file in `pool`. With no pool, new bytes stay in memory.
    """

    def __init__(self, folders: Sequence[str], pool: str = "") -> None:
        self._folders, self._pool = folders, pool
        self._in_memory: dict[str, bytes] = {}

    def holds(self, name: str) -> bool:
        """Tells whether `put` would have nothing to add."""
        return name in self._in_memory or os.path.exists(f"{self._folders[-1]}/{name}")

    def put(self, name: str, data: bytes) -> None:
        if not self._pool:
            self._in_memory[name] = data
            return
        own, shared = f"{self._folders[-1]}/{name}", f"{self._pool}/{name}"
        if _unpacked(shared) == data:  # a crash may have left it empty
            with contextlib.suppress(OSError):
                os.link(shared, own)
                return
        write_atomic(own, zlib.compress(data, 1), sync=False)
        with contextlib.suppress(OSError):  # without the link it only takes more room
            os.link(own, shared)

    def get(self, name: str) -> bytes | None:
        """Returns None if they were never kept, have expired, or are damaged."""
        if name in self._in_memory:
            return self._in_memory[name]
        copies = (_unpacked(f"{folder}/{name}") for folder in self._folders[::-1] if name)
        return next((data for data in copies if data is not None and name_of(data) == name), None)

    def secure(self, contents: Iterable[bytes]) -> None:
        """Puts these on the disk whole, before their only other copies are overwritten."""
        paths = []
        for data in contents:
            paths.append(own := f"{self._folders[-1]}/{name_of(data)}")
            if _unpacked(own) != data:
                write_atomic(own, zlib.compress(data, 1), sync=False)
        if len(paths) > _MOST_SYNCED_SINGLY:
            os.sync()
            return
        for path in paths:
            with open(path, "rb") as file:
                os.fsync(file.fileno())


def _unpacked(path: str) -> bytes | None:
    try:
        return zlib.decompress(read_bytes(path) or b"")
    except zlib.error:
        return None


class FileState(Record):
    mode: int = 0  # its type and permissions; 0: there is no such file
    blob: str = ""  # the name of its bytes, or of a link's target
    stamp: str = ""  # tells that it has not changed, without reading it
    unkept: str = ""  # why there is no blob
    commit: str = ""  # which holds it, if there was no room to copy it from there

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def same_as(self, other: FileState) -> bool:
        if self.commit and self.commit == other.commit:
            return True
        if self.unkept or other.unkept:
            return bool(self.stamp) and self.stamp == other.stamp
        return (self.mode, self.blob) == (other.mode, other.blob)


ABSENT = FileState()


def lstat_or_none(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def stamp_of(found: os.stat_result | None) -> str:
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}" if found else ""


def content_of(path: str) -> bytes | None:
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    return read_bytes(path, MAX_FILE_BYTES + 1)


class FileKeeper:
    """Turns files into states for one snapshot, and keeps their bytes as far as limits allow."""

    def __init__(self, blobs: Blobs, is_sensitive: Callable[[str], bool], kept_before: int) -> None:
        self.blobs, self.is_sensitive = blobs, is_sensitive
        self.kept_bytes, self._kept_files = 0, 0
        self.exempt: set[str] = set()  # from the totals: an undo must keep all that it touches
        self._most_bytes = min(MAX_SNAPSHOT_BYTES, MAX_SESSION_BYTES - kept_before)
        self.roots = {"/"}  # the checkouts, whose own spelling is taken as it is given
        self._real_folders: dict[str, bool] = {}
        self._listings: dict[str, set[str]] = {}

    def read(
        self, path: str, known: FileState | None = None, is_recent: Callable[[float], bool] = bool
    ) -> FileState:
        """`known` spares reading it again, unless its time is too recent to prove anything."""
        found = lstat_or_none(path) if self._is_real(os.path.dirname(path)) else None
        if not found or not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
            return ABSENT
        if self.spelling(path) != path:
            return ABSENT
        mode = LINK_MODE if stat.S_ISLNK(found.st_mode) else found.st_mode
        seen = FileState(mode=mode, stamp=stamp_of(found))
        is_settled = not is_recent(found.st_ctime)
        if known and known.stamp == seen.stamp and is_settled and known.unkept != OVER_LIMIT:
            return known
        if why := self.objection(path, found.st_size):
            return seen.replace(unkept=why)
        try:
            data = content_of(path)
        except OSError:
            return seen.replace(unkept=UNREADABLE)
        return ABSENT if data is None else self.keep(seen, data)

    def objection(self, path: str, size: int) -> str:
        """Returns why such a file is not to be kept; empty if it may be."""
        if self.is_sensitive(path):
            return SENSITIVE
        if size > MAX_FILE_BYTES:
            return TOO_LARGE
        is_full = self.kept_bytes >= self._most_bytes or self._kept_files >= MAX_SNAPSHOT_FILES
        return OVER_LIMIT if is_full and path not in self.exempt else ""

    def keep(self, state: FileState, data: bytes) -> FileState:
        if len(data) > MAX_FILE_BYTES:
            return state.replace(unkept=TOO_LARGE)
        name = name_of(data)
        if not self.blobs.holds(name):
            self.blobs.put(name, data)
            self.kept_bytes += len(data)
            self._kept_files += 1
        return state.replace(blob=name)

    def spelling(self, path: str) -> str:
        """Returns the path as the disk spells it. A disk that ignores case finds it by others."""
        if path in self.roots:
            return path
        folder, name = os.path.split(path)
        folder = self.spelling(folder)
        if folder not in self._listings:
            self._listings[folder] = set()
            with contextlib.suppress(OSError):  # composed, as Git has them even on a Mac
                self._listings[folder] = {_composed(entry) for entry in os.listdir(folder)}
        names = self._listings[folder]
        if _composed(name) not in names and os.path.lexists(path):
            folded = _composed(name).casefold()
            name = next((other for other in names if other.casefold() == folded), name)
        return os.path.join(folder, name)

    def _is_real(self, folder: str) -> bool:
        """What lies behind a link to a folder is not at that path, for Git or for an undo."""
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder) == folder
        return self._real_folders[folder]


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)

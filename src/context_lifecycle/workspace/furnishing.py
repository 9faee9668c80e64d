"""Giving a working copy what the person has and Git does not: packages, builds and settings."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from context_lifecycle.changes.writes import is_work
from context_lifecycle.errors import Refused
from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.safety.sensitive import is_sensitive
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.io.checkouts import common_git_dir
from context_lifecycle.io.files import list_names, read_bytes, read_text, write_atomic
from context_lifecycle.text import is_under, one_line
from context_lifecycle.workspace.cloning import forbid_pushes
from context_lifecycle.workspace.repointing import Relocation, relink
from context_lifecycle.workspace.repository import Repo, is_checkout

INCLUDE_FILE = ".worktreeinclude"
MAX_BYTES, MAX_FILES = 20 << 30, 1_000_000  # in all
MAX_DATA_BYTES = 1 << 30  # of one file or folder that holds neither packages nor a build

_MAX_SETTINGS_BYTES = 1 << 20
_COPY = ("cp", "-cRp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
_PACKAGE_NAMES = {
    *("node_modules", "bower_components", "__pypackages__", "site-packages", "vendor", "Pods"),
    *(".yarn", ".pnpm-store", ".bundle", ".tox", ".nox", ".pixi", ".eggs", ".dart_tool"),
}
_PACKAGE_MARKS = ("pyvenv.cfg", "conda-meta")
_BUILD_NAMES = {"build", "_build", "builddir", "dist", "target", "out", "obj", "bin", "CMakeFiles"}
_BUILD_MARKS = ("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja")
_DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".log", ".txt", ".md", ".sql", ".ipynb")
_INSTRUCTIONS = {name for host in client_hosts() for name in host.instruction_names}
_NO_ROOM = re.compile(r"No space left|quota exceeded|File too large")


def holds_packages(path: str) -> bool:
    name = os.path.basename(path)
    is_named = name in _PACKAGE_NAMES or name.endswith(".egg-info")
    return is_named or any(os.path.exists(f"{path}/{mark}") for mark in _PACKAGE_MARKS)


def is_incremental(path: str) -> bool:
    """Tells whether a folder belongs to a build tool that knows what in it is stale."""
    return any(os.path.exists(f"{path}/{mark}") for mark in _BUILD_MARKS)


def holds_tools(path: str) -> bool:
    """Tells whether a folder holds packages or a build, rather than the person's data."""
    is_build = is_incremental(path) or os.path.exists(f"{path}/Makefile")
    return is_build or holds_packages(path) or os.path.basename(path) in _BUILD_NAMES


def is_for_clients(name: str) -> bool:
    """Tells whether a client reads its settings, skills or instructions there."""
    settings = [setting for host in client_hosts() for setting in host.project_settings]
    # A folder such as `.claude` is a client's own, but `.github` is not.
    folders = [f".{host.name}" for host in client_hosts()]
    is_setting = any(is_under(name, place) for place in (*settings, *folders))
    return is_setting or os.path.basename(name) in _INSTRUCTIONS


def is_secret(root: str, name: str, not_sensitive: Sequence[str]) -> bool:
    """Tells whether the file's name is that of a key, an environment file or credentials."""
    places = Places(anchor=root, checkout=root, home=os.path.expanduser("~"))
    return is_sensitive(f"{root}/{name}", places, not_sensitive)


def outermost(names: Iterable[str]) -> list[str]:
    """Drops each name that lies in another."""
    kept: list[str] = []
    for name in sorted((name.rstrip("/") for name in names), key=lambda name: name.split("/")):
        if not (kept and is_under(name, kept[-1])):
            kept.append(name)
    return kept


def ignored(repo: Repo) -> list[str]:
    """Lists what Git ignores there and in the submodules, and packages that it ought to."""
    found = []
    for prefix, one in repo.nested():
        unlisted = (name.rstrip("/") for name in one.untracked("--directory"))
        packages = [name for name in unlisted if holds_packages(f"{one.folder}/{name}")]
        found += [prefix + name for name in (*one.untracked("--ignored", "--directory"), *packages)]
    return [n for n in outermost(found) if is_work(f"{n}/") and ".context" not in n.split("/")]


def _included(source: Repo) -> list[str]:
    """Lists the untracked files that `.worktreeinclude` names, whichever editor saved it."""
    path = f"{source.folder}/{INCLUDE_FILE}"
    if not (raw := os.path.isfile(path) and read_bytes(path)):
        return []
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.decode("utf-16", errors="replace").encode()
    if b"\0" in raw:
        raise Refused(f"{path} is not a text file.", "save it as UTF-8, with one pattern a line.")
    with tempfile.NamedTemporaryFile(buffering=0) as rules:
        rules.write(b"\n".join(raw.removeprefix(codecs.BOM_UTF8).splitlines()))
        listing = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={rules.name}")
        return [name for name in source.fields(*listing) if is_work(name) and name[-1] != "/"]


@dataclass
class _Item:
    """One ignored file or folder, measured."""

    name: str
    size: int = 0
    files: int = 0
    links: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)  # its folders of packages and builds
    repositories: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # a name, and why


@dataclass
class Furnisher:
    """Copies from the checkout to the clone. An item arrives whole and repointed, or not."""

    source: str
    folder: str
    relocation: Relocation
    not_sensitive: Sequence[str] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # a name, and why

    @property
    def _staging(self) -> str:
        return f"{os.path.dirname(self.folder)}/.staging"

    def furnish(self, note: Callable[[list[str]], None]) -> None:
        """Adds what the clone lacks. `note` gets the names before the first of them is copied."""
        source = Repo(self.source)
        with _progress() as show, contextlib.ExitStack() as stack:
            stack.callback(delete, self._staging)
            names = ignored(source)
            items = self._within_limits(filter(self._is_missing, names))
            wanted = [name for name in _included(source) if any(is_under(name, n) for n in names)]
            note(outermost([*(item.name for item in items), *filter(self._is_missing, wanted)]))
            total, done = sum(item.size for item in items), 0
            for item in items:
                show(f"Copying {item.name} ({done >> 20:,} of {total >> 20:,} MB are done)")
                self._add(item)
                done += item.size
            for name in filter(self._is_missing, wanted):
                self.add_file(name)
        self.left_out = {n: why for n, why in self.left_out.items() if self._is_missing(n)}

    def add_file(self, name: str) -> None:
        self._add(_Item(name, links=[name] * os.path.islink(f"{self.source}/{name}")))

    def _is_missing(self, name: str) -> bool:
        """A name behind a link or below a file is not: writing it would land elsewhere."""
        path = parent = f"{self.folder}/{name}"
        while not os.path.lexists(parent):
            parent = os.path.dirname(parent)
        return parent != path and os.path.isdir(parent) and os.path.realpath(parent) == parent

    def _within_limits(self, names: Iterable[str]) -> list[_Item]:
        """Takes the clients' settings, then packages and builds, then the rest by size."""
        items = []
        for name in names:
            self._measure(item := _Item(name), name, in_tools=False)
            self.left_out |= item.skipped
            items += [item] * (name not in item.skipped)
        items.sort(key=lambda item: (not is_for_clients(item.name), not item.tools, item.size))
        room, files, chosen = min(MAX_BYTES, shutil.disk_usage(self.folder).free // 2), 0, []
        for item in items:
            limit = room if item.tools else min(room, MAX_DATA_BYTES)
            if item.size > limit or files + item.files > MAX_FILES:
                self.left_out[item.name] = "it is too large"
            else:
                room, files = room - item.size, files + item.files
                chosen.append(item)
        return chosen

    def _measure(self, item: _Item, name: str, *, in_tools: bool) -> None:
        path = f"{self.source}/{name}"
        try:
            found = os.lstat(path)
            children = os.listdir(path) if stat.S_ISDIR(found.st_mode) else None
        except OSError as error:
            item.skipped[name] = f"it cannot be read: {error.strerror}"
            return
        item.files += 1
        if stat.S_ISLNK(found.st_mode):
            item.links.append(name)
        elif children is None and not in_tools and is_secret(self.source, name, self.not_sensitive):
            item.skipped[name] = "it may hold secrets"
        elif children is None:
            item.size += found.st_size
        elif path == os.path.dirname(self.folder) or (".git" in children and _is_worktree(path)):
            item.skipped[name] = "it is another worktree"
        else:
            if not in_tools and holds_tools(path):
                item.tools.append(name)
            if ".git" in children and os.path.isdir(f"{path}/.git") and is_checkout(path):
                item.repositories.append(name)
            # Packages have files such as `cacert.pem`. A build may have copied a real secret.
            in_tools = in_tools or holds_packages(path)
            for child in children:
                if item.files <= MAX_FILES:
                    self._measure(item, f"{name}/{child}", in_tools=in_tools)

    def _add(self, item: _Item) -> None:
        staging = self._staging
        delete(f"{staging}/{item.name}")
        for folder in (staging, self.folder):
            os.makedirs(os.path.dirname(f"{folder}/{item.name}"), exist_ok=True)
        try:
            self._copy(item.name, staging, item.skipped)
            self._repoint(item, staging)
            os.rename(f"{staging}/{item.name}", f"{self.folder}/{item.name}")
        except (PermissionError, FileNotFoundError) as error:
            self.left_out[item.name] = f"it cannot be read: {error.strerror}"
        except subprocess.CalledProcessError as error:
            reason = one_line(os.fsdecode(error.stderr)) or "it was interrupted"
            if _NO_ROOM.search(reason) or error.returncode < 0:
                raise OSError(f"{item.name} could not be copied: {reason}") from None
            self.left_out[item.name] = reason

    def _copy(self, name: str, staging: str, skipped: dict[str, str]) -> None:
        theirs, ours = f"{self.source}/{name}", f"{staging}/{name}"
        if any(other.startswith(f"{name}/") for other in skipped):
            os.mkdir(ours)
            for child in {f"{name}/{child}" for child in list_names(theirs)}.difference(skipped):
                self._copy(child, staging, skipped)
        elif os.path.islink(theirs) or os.path.isfile(theirs):  # a build may leave thousands
            shutil.copy2(theirs, ours, follow_symlinks=False)
        else:
            subprocess.run(
                [*_COPY, theirs, ours],
                env={**os.environ, "LC_ALL": "C"},
                capture_output=True,
                check=True,
            )

    def _repoint(self, item: _Item, staging: str) -> None:
        for name in item.links:
            if os.path.islink(path := f"{staging}/{name}"):
                relink(path, self._link_target(name, os.readlink(path)))
        if not os.path.islink(top := f"{staging}/{item.name}"):
            for path in self.relocation.files_naming(top) if os.path.isdir(top) else [top]:
                if self._is_repointed(path.removeprefix(f"{staging}/"), item):
                    self.relocation.rewrite(path)
        for name in item.repositories:
            forbid_pushes(Repo(f"{staging}/{name}"))

    def _link_target(self, name: str, target: str) -> str:
        """A relative link stays as it is unless it leaves the checkout."""
        if not os.path.normpath(os.path.join(os.path.dirname(name), target)).startswith(
            ("/", "..")
        ):
            return target
        whole = os.path.normpath(os.path.join(self.source, os.path.dirname(name), target))
        return self.relocation.text(whole)

    def _is_repointed(self, name: str, item: _Item) -> bool:
        """The person's data is not, and neither are the settings that start `cl`'s hooks."""
        if self.source.count("/") == 1 and re.search(r"(node_modules|site-packages)/\w.*/", name):
            return name.endswith(".pyc")  # in a package's own code, `/app` means something else
        if any(is_under(name, folder) for folder in item.tools) or name.endswith("CMakeCache.txt"):
            return True
        is_small = os.path.getsize(f"{self._staging}/{name}") <= _MAX_SETTINGS_BYTES
        is_setting = is_small and (name == item.name or "/." in f"/{item.name}")
        return is_setting and not name.endswith(_DATA_SUFFIXES) and not is_for_clients(name)


def exclude(source: Repo, repo: Repo, names: Iterable[str]) -> None:
    """Has the clone ignore what of those is new to it: the checkout's rule may be uncommitted."""
    new, shown = repo.untracked(), []
    for name in names if new else ():
        if files := [one.rstrip("/") for one in new if is_under(one, name)]:
            # A folder that merely holds ignored files must stay open to the agent's new ones.
            is_whole = source.ask("check-ignore", "--", name) or holds_packages(
                f"{repo.folder}/{name}"
            )
            shown += [name] if is_whole else files
    patterns = (re.sub(r"([*?\[\\ ])", r"\\\1", name).replace("\n", "?") for name in shown)
    path = f"{repo.git_dir}/info/exclude"
    lines = [*read_text(path).splitlines(), *(f"/{p}" for p in patterns)]
    write_atomic(path, "".join(f"{line}\n" for line in dict.fromkeys(lines)), sync=False)


def take_over(old: str, repo: Repo) -> None:
    """Makes the clone's files those of another folder, with its uncommitted and ignored ones."""
    inner = {
        f"{one.folder}/.git": read_bytes(f"{one.folder}/.git") for n, one in repo.nested() if n
    }
    for name in repo.fields("ls-files", "-z"):
        if f"{repo.folder}/{name}/.git" not in inner:
            delete(f"{repo.folder}/{name}")
    for name in set(list_names(old)) - {".git"}:
        if subprocess.run([*_COPY, f"{old}/{name}", repo.folder], capture_output=True).returncode:
            raise OSError(f"{old}/{name} could not be copied.")
    for path, pointer in inner.items():  # the submodules stay the clone's own
        write_atomic(path, pointer or b"")
    relocation = Relocation({old: repo.folder})
    for name in filter(lambda name: holds_tools(f"{repo.folder}/{name}"), ignored(repo)):
        for path in relocation.files_naming(f"{repo.folder}/{name}"):
            relocation.rewrite(path)


def _is_worktree(path: str) -> bool:
    """Tells whether it is a linked worktree, in which a commit would move the person's branch."""
    return os.path.isfile(f"{path}/.git") and os.path.isdir(f"{common_git_dir(path)}/worktrees")


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is going on, in one line that only a terminal shows."""
    if not os.isatty(2):
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Measuring what Git ignores") as status:
        yield lambda text: status.update(Text(one_line(text)))


def delete(path: str) -> None:
    """Removes a file or a folder, read-only parts and all. It follows no link."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
        if os.path.lexists(path):
            subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
            shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def link_neighbours(source: str, folder: str) -> None:
    """Makes `../sibling` lead where it does in the checkout, and finds instructions above it."""
    home, (parent, own) = os.path.dirname(folder), os.path.split(source)
    targets = {own: folder}
    with contextlib.suppress(PermissionError):
        targets = {n: os.path.join(parent, n) for n in list_names(parent) if n[0] != "."} | targets
        while not is_under(home, parent := os.path.dirname(parent)) and parent != "/":
            for name in _INSTRUCTIONS.intersection(list_names(parent)):
                targets.setdefault(name, f"{parent}/{name}")
    for name, target in targets.items():
        if not os.path.lexists(f"{home}/{name}") and not is_under(home, target):
            os.symlink(target, f"{home}/{name}")


def named_by(task: str, names: Iterable[str]) -> list[str]:
    """Picks the files that the task names, by their path or, if it has a suffix, their name."""

    def is_named(name: str) -> bool:
        base = os.path.basename(name)
        if base not in task:
            return False
        for found in re.finditer(
            rf"(?a)(?<![\w./-])([\w./-]*/)?{re.escape(base)}(?!\.?[\w/-])", task
        ):
            typed = "/" + re.sub(r"^[./]*/", "", found[0])
            is_clear = "." in base or found[1] or name == base
            if is_clear and (f"/{name}".endswith(typed) or typed.endswith(f"/{name}")):
                return True
        return False

    return list(filter(is_named, names))

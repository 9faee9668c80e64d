"""Making a private clone of a checkout, and bringing its commits back.

`git clone` would lose settings that depend on the checkout's place, and a partial clone's objects.
"""

from __future__ import annotations

import os
import re
import shutil
from collections import defaultdict
from itertools import count

from context_lifecycle.io.checkouts import common_git_dir
from context_lifecycle.io.files import list_names, read_text
from context_lifecycle.workspace.repointing import Relocation
from context_lifecycle.workspace.repository import SUBMODULE, Repo, is_checkout

_NOWHERE = "/dev/null/a-run-does-not-push/"
_LINKED_BYTES = 16 << 20  # a smaller object is copied, so that nothing can damage the person's
_SHARED_FILES = (
    "hooks",
    "git-crypt",
    "shallow",
    "info/exclude",
    "info/attributes",
    "info/lefthook.checksum",
)
_WORKTREE_FILES = ("git-crypt", "info/sparse-checkout")
_NOT_COPIED = re.compile(
    r"include(if)?\..*|extensions\..*|maintenance\..*|lfs\.storage|branch\.cl/.*"
    r"|core\.(worktree|bare|repositoryformatversion|ignorecase|precomposeunicode)"
    r"|remote\..*\.(push|pushurl|mirror)|url\..*\.pushinsteadof"
)
_OWN_SETTINGS = {
    "commit.gpgsign": "false",  # signing could ask for a passphrase, with nobody there
    "tag.gpgsign": "false",
    "gc.auto": "0",  # these three would leave processes behind
    "maintenance.auto": "false",
    "core.fsmonitor": "false",
    "core.splitindex": "false",
    "index.sparse": "false",
}


def clone(source: Repo, folder: str, commit: str, branch: str, relocation: Relocation) -> Repo:
    """Makes the Git directory, with HEAD at the commit. It writes no working file."""
    os.makedirs(folder, exist_ok=True)
    repo, shared, own = Repo(folder), common_git_dir(source.folder), f"{folder}/.git"
    hashes = source.git("rev-parse", "--show-object-format")
    repo.git("init", "--quiet", "--template=", f"--object-format={hashes}")
    # The refs are read first, so that the objects cannot be older than they are.
    refs = source.refs("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
    _add_objects(f"{shared}/objects", f"{own}/objects")
    _add_objects(_lfs_objects(source), f"{own}/lfs/objects")
    for git_dir, names in ((shared, _SHARED_FILES), (source.git_dir, _WORKTREE_FILES)):
        for name in names:
            _copy_if_there(f"{git_dir}/{name}", f"{own}/{name}")
    relocation = relocation.adding(shared, own)
    os.makedirs(f"{own}/hooks", exist_ok=True)
    for name in list_names(f"{own}/hooks"):
        relocation.rewrite(f"{own}/hooks/{name}")
    _copy_settings(source, repo, relocation)
    forbid_pushes(repo)
    refs[f"refs/heads/{branch}" if branch else "HEAD"] = commit
    updates = "".join(f"update {name} {target}\n" for name, target in refs.items())
    repo.git("symbolic-ref", "HEAD", f"refs/heads/{branch or 'cl/unborn'}")
    repo.git("update-ref", "--no-deref", "--stdin", given=updates)
    return repo


def check_out(source: Repo, repo: Repo, relocation: Relocation) -> None:
    """Writes the files afresh, with the submodules that the person has checked out."""
    repo.git("read-tree", "--reset", "-u", "HEAD")
    for line in repo.fields("ls-files", "-z", "--stage"):
        entry, name = line.split("\t", 1)
        mode, commit, _ = entry.split()
        theirs = source.inner(name)
        if mode == SUBMODULE and is_checkout(theirs.folder) and theirs.id_of(f"{commit}^{{tree}}"):
            ours = clone(theirs, f"{repo.folder}/{name}", commit, "", relocation)
            check_out(theirs, ours, relocation)
            repo.ask("submodule", "--quiet", "absorbgitdirs", "--", f":(literal){name}")


def _add_objects(theirs: str, ours: str) -> None:
    """Adds the objects that are missing. Borrowed ones too: the owner's `gc` could drop them."""
    for line in read_text(f"{theirs}/info/alternates").splitlines():
        if line and not line.startswith("#"):
            _add_objects(os.path.join(theirs, line), ours)
    for folder, folders, names in os.walk(theirs):
        folders[:] = [name for name in folders if name != "info" and not name.startswith("tmp")]
        target = ours + folder.removeprefix(theirs)
        os.makedirs(target, exist_ok=True)
        for name in set(names).difference(os.listdir(target)):
            if not name.startswith(("tmp", ".tmp", "multi-pack-index")):
                _add_object(f"{folder}/{name}", f"{target}/{name}")


def _add_object(theirs: str, ours: str) -> None:
    try:
        if os.path.getsize(theirs) > _LINKED_BYTES:
            return os.link(theirs, ours)
    except OSError:
        pass  # it is on another disk
    aside = f"{os.path.dirname(ours)}/tmp_cl"
    shutil.copyfile(theirs, aside)
    return os.replace(aside, ours)


def _lfs_objects(repo: Repo) -> str:
    storage = repo.ask("config", "lfs.storage") or "lfs"
    return os.path.join(common_git_dir(repo.folder), storage, "objects")


def _copy_if_there(theirs: str, ours: str) -> None:
    if os.path.isdir(theirs):
        shutil.copytree(theirs, ours, symlinks=True, dirs_exist_ok=True)
    elif os.path.exists(theirs):
        os.makedirs(os.path.dirname(ours), exist_ok=True)
        shutil.copyfile(theirs, ours)


def _settings(repo: Repo) -> dict[str, list[str]]:
    found = defaultdict(list)
    fields = repo.fields("config", "--list", "--show-scope", "-z")
    for scope, entry in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if scope != "command":
            found[key].append(value if has_value else "true")
    return found


def _copy_settings(source: Repo, repo: Repo, relocation: Relocation) -> None:
    """Writes in what Git gives in the checkout and not in the clone."""
    given, wanted = _settings(repo), []
    for key, values in _settings(source).items():
        if not _NOT_COPIED.fullmatch(key):
            known = len(given[key]) if values[: len(given[key])] == given[key] else 0
            wanted += [(key, relocation.text(value)) for value in values[known:]]
    _add_settings(repo, [*wanted, *_OWN_SETTINGS.items()])


def forbid_pushes(repo: Repo) -> None:
    """Sends every push nowhere, also one to a typed address or a new remote."""
    settings = [(f"url.{_NOWHERE}.pushInsteadOf", "")]
    for remote in repo.git("remote").split():
        repo.ask("config", "--unset-all", f"remote.{remote}.pushurl")
        settings.append((f"remote.{remote}.pushurl", _NOWHERE))
    _add_settings(repo, settings)


def _add_settings(repo: Repo, settings: list[tuple[str, str]]) -> None:
    """Appends to the file, since a call of `git config` for each would take seconds."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", r"\n") + '"'

    with open(f"{repo.git_dir}/config", "ab") as file:
        for key, value in settings:
            section, *middle, name = key.split(".")
            heading = f"{section} {quoted('.'.join(middle))}" if middle else section
            file.write(os.fsencode(f"[{heading}]\n\t{name} = {quoted(value)}\n"))


def send_objects(repo: Repo, source: Repo, commit: str, since: str, branch: str) -> None:
    """Gives the person's repository all that it needs to check the commit out."""
    if commit == since:
        return
    for name, inner in repo.submodules(commit).items():
        ours, theirs = repo.inner(name), source.inner(name)
        if is_checkout(theirs.folder) and (before := repo.id_of(f"{since}:{name}")) != inner:
            send_objects(ours, theirs, inner, before, branch)
            if not theirs.git("for-each-ref", "--count=1", "--contains", inner):
                move_branch(theirs, branch, inner, before)  # or a `gc` would drop it
    _add_objects(_lfs_objects(repo), _lfs_objects(source))
    settings = ("protocol.version=2", "protocol.file.allow=always", "fetch.writeCommitGraph=false")
    source.git(
        *(word for setting in settings for word in ("-c", setting)),
        *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"),
        *("--no-recurse-submodules", repo.folder, commit),
    )


def move_branch(source: Repo, branch: str, commit: str, tip: str) -> str:
    """Moves the branch from `tip`, and returns its name.

    A branch that the person has moved or checked out is theirs, so the commit gets another.
    """
    listing = source.git("worktree", "list", "--porcelain").split("\n")
    stem = re.sub(r"-continued(-\d+)?$", "", branch) + "-continued"
    others = (f"{stem}-{number}".removesuffix("-1") for number in count(1))
    name = branch
    while (now := source.id_of(f"refs/heads/{name}")) != commit:
        # After a kill it can be ahead of the tip that was recorded.
        is_ours = now == tip or (source.is_ancestor(tip, now) and source.is_ancestor(now, commit))
        if (is_ours or not now) and f"branch refs/heads/{name}" not in listing:
            source.git("update-ref", "-m", "cl run", f"refs/heads/{name}", commit, now)
        else:
            name = next(others)
    return name

"""Commits that are fit to merge: their messages, their files, and the project's hooks."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.safety.entries import Entries
from context_lifecycle.io.checkouts import main_checkout
from context_lifecycle.io.commands import Outcome
from context_lifecycle.io.files import write_atomic
from context_lifecycle.secrets import redact, secrets_in
from context_lifecycle.text import inert, is_under
from context_lifecycle.workspace.furnishing import is_secret
from context_lifecycle.workspace.repository import ABSENT, LINK, SUBMODULE, Difference, Repo

SUBJECT_CHARACTERS = 72
MAX_FILE_BYTES = 25 << 20
_REFUSAL_CHARACTERS = 2_000
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")

RunGit = Callable[[list[str]], Outcome | None]  # None: it was interrupted


@dataclass
class Committed:
    commit: str = ""  # empty: there was nothing to commit, or it was refused
    refusal: str = ""  # Git's or a hook's words
    left_out: list[tuple[str, str]] = field(default_factory=list)  # a name, and why


def commit_message(text: str) -> str:
    """Gives a short subject and the rest as the body, with no secret and no terminal escape."""
    plain = _ESCAPES.sub("", redact(text)).replace("\r\n", "\n").replace("\0", "")
    plain = inert(plain.encode(errors="replace").decode())
    subject, _, body = plain.strip().partition("\n")
    subject = " ".join(subject.split()) or "Work of a cycle"
    if len(subject) > SUBJECT_CHARACTERS:
        body = f"{textwrap.fill(subject, SUBJECT_CHARACTERS, break_long_words=False)}\n{body}"
        if sentence := re.match(rf"(.{{20,{SUBJECT_CHARACTERS}}}?)[.;] ", subject):
            subject = sentence[1]
        else:
            subject = textwrap.wrap(subject, SUBJECT_CHARACTERS - len("..."))[0] + "..."
    return f"{subject}\n\n{body.strip()}".strip() + "\n"


def commit_command(folder: str, message_file: str) -> list[str]:
    """Gives the command. It does not sign, which could ask for a passphrase with nobody there."""
    options = ("--quiet", "--no-gpg-sign", "--cleanup=whitespace", f"--file={message_file}")
    return ["git", "-C", folder, *Repo(folder).identity, "commit", *options]


@dataclass
class Inspector:
    """Says which changes must not reach the person's branch."""

    repo: Repo
    source: str
    not_sensitive: Sequence[str] = ()

    def objections(self, old: str, new: str) -> Iterator[tuple[Difference, str]]:
        """Yields each unfit change, and why. What has only moved is as fit as it was."""
        repo, differences = self.repo, self.repo.differences(old, new)
        before = [one.old_id for one in differences if one.old_mode not in (ABSENT, SUBMODULE)]
        moved = set(before)
        files = [d for d in differences if d.mode not in (ABSENT, SUBMODULE) and d.id not in moved]
        ids = "".join(f"{one.id}\n" for one in files)
        sizes = repo.git("cat-file", "--batch-check=%(objectsize)", given=ids).split()
        large = {one for one, size in zip(files, sizes, strict=True) if int(size) > MAX_FILE_BYTES}
        yield from ((one, f"it is larger than {MAX_FILE_BYTES >> 20} MB") for one in sorted(large))
        for one in differences:
            if one.mode == SUBMODULE and not self._is_submodule(one, new):
                yield one, "it is a repository of its own"
        files = [one for one in files if one not in large]
        for one, text in zip(files, repo.blobs([one.id for one in files]), strict=True):
            if is_own_state(one.name):
                yield one, "it is `cl`'s own state"
            elif one.mode == LINK and self._leads_inside(one.name, text):
                yield one, "it is a link into the checkout or the working copy"
            elif why := self._secret(one.name, text, before):
                yield one, why

    def _is_submodule(self, one: Difference, tree: str) -> bool:
        listed = self.repo.ask("config", "-z", f"--blob={tree}:.gitmodules", "--list") or ""
        return one.old_mode == SUBMODULE or f".path\n{one.name}\0" in listed

    def _leads_inside(self, name: str, target: str) -> bool:
        """A merge would put such a link in place of the very folder that it leads to."""
        root = self.repo.folder
        step = os.path.normpath(os.path.join(os.path.dirname(name), target))
        if not is_under(step, "..") and not os.path.isabs(step):
            return False
        written = os.path.normpath(os.path.join(self.source, step))
        ends = (written, os.path.realpath(written), os.path.realpath(os.path.join(root, step)))
        places = [self.source, main_checkout(self.source), root]
        places += [os.path.dirname(root)] * os.path.isabs(step)
        return any(is_under(end, place) for end in ends for place in places)

    def _secret(self, name: str, text: str, before: list[str]) -> str:
        """Says what kind of secret the file has gained. `before` are the blobs that changed."""
        root = self.repo.folder
        if is_secret(root, name, self.not_sensitive):
            return "it is a sensitive file"
        found = {value: kind for kind, value in secrets_in(text)}
        exempt = Entries(self.not_sensitive, Places(anchor=root, checkout=root))
        if not found or exempt.covering(f"{root}/{name}"):
            return ""
        for old in self.repo.blobs(before):
            found = {value: kind for value, kind in found.items() if value not in old}
        fix = "the user can exempt it in `guard.not_sensitive`"
        return next((f"it holds {kind}; {fix}" for kind in found.values()), "")

    def fit(self, since: str, tree: str) -> tuple[str, list[tuple[str, str]]]:
        """Returns the tree without its unfit changes, and their names and reasons."""
        unfit = dict(self.objections(since, tree))
        return self.repo.reverted(tree, unfit), [(one.name, why) for one, why in unfit.items()]

    def offends(self, commit: str, borrowed: set[str]) -> bool:
        """Tells whether a commit has an unfit message or file, or holds one that is not work."""
        parent, message = self.repo.id_of(f"{commit}^"), self.repo.message(commit)
        subject = " ".join(message.partition("\n\n")[0].split("\n")).strip()
        if not parent or len(subject) > SUBJECT_CHARACTERS or inert(message) != message:
            return True
        names = {one.name for one in self.repo.differences(parent, commit)}
        is_unfit = any(secrets_in(message)) or any(self.objections(parent, commit))
        return is_unfit or not names.isdisjoint(borrowed)


def commit_with_hooks(
    repo: Repo, message: str, files: Callable[[], str], run: RunGit
) -> tuple[str, str]:
    """Commits the tree that `files` gives. Returns it, and the refusal if there is one.

    A hook that changes the files and fails, as formatters do, gets one more try.
    """
    message_file, tried, refusal = f"{repo.git_dir}/cl/message", [""], ""
    write_atomic(message_file, commit_message(message), sync=False)
    while len(tried) <= 2 and (tree := files()) not in tried:
        tried.append(tree)
        repo.stage(tree)
        if tree == repo.id_of("HEAD^{tree}"):
            return tree, ""
        if not (outcome := run(commit_command(repo.folder, message_file))):
            return tree, "`git commit` was interrupted."
        if outcome.passed:
            return tree, ""
        refusal = f"`git commit` {outcome.describe(_REFUSAL_CHARACTERS)}"
    return tried[-1], refusal

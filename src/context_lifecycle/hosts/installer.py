"""The edits that set hooks up or take them away. Planning one writes nothing."""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.host import Host, expand
from context_lifecycle.hosts.registry import client_hosts, installer_for
from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

if TYPE_CHECKING:
    from context_lifecycle.hosts.diagnosis import Gate, Result

_EXCLUDED_BY = "# cl: names this machine's interpreter"


def exclusion(anchor: str, *, add: list[str], drop: list[str]) -> list[Change]:
    """Returns the edit to Git's own exclude list, which is not a tracked file."""
    checkout = anchor and checkout_of(anchor)
    if not checkout:
        return []
    path = f"{common_git_dir(checkout)}/info/exclude"
    raw = read_bytes(path)
    before = None if raw is None else os.fsdecode(raw)
    text = before or ""

    def entry(file: str) -> str:
        pattern = re.sub(r"([*?\[\\])", r"\\\1", os.path.relpath(file, checkout))
        return f"{_EXCLUDED_BY}\n/{pattern}\n"

    for file in drop:
        text = text.replace(entry(file), "")
    for file in (file for file in add if entry(file) not in text):
        text += ("" if text[-1:] in ("", "\n") else "\n") + entry(file)
    return [Change(path, before, text)] if text != (before or "") else []


USER_LEVEL = ""  # in place of an anchor: the user's own settings, which bind in every repository


class Installer(Protocol):
    """Edits and examines one client's settings. Its `install.py` has one, as INSTALLER."""

    host: Host
    project_files: Sequence[str]  # from the anchor: the one that `cl` writes, then others it reads
    user_files: Sequence[str]  # the same for the user, as templates
    instructions: str = ""  # the user's file of instructions, as a template
    needs_trust: bool = False  # if so, it has `grant_trust`
    has_status_line: bool = False

    @abstractmethod
    def install(self, anchor: str, *, statusline: bool = False) -> list[Change]: ...

    @abstractmethod
    def uninstall(self, anchor: str) -> list[Change]:
        """Entries that were copied in by hand go too."""

    @abstractmethod
    def has_hooks(self, path: str) -> bool:
        """Tells whether the file holds any of `cl`'s hooks. Never raises for a broken one."""

    @abstractmethod
    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        """Returns what `cl doctor` reports of the hooks, and of whatever would turn them off."""

    @abstractmethod
    def gates(self, anchor: str) -> Iterator[Gate]:
        """Returns the installed hooks that judge calls."""

    def files(self, anchor: str) -> list[str]:
        if anchor == USER_LEVEL:
            return [expand(template, os.environ) for template in self.user_files]
        return [f"{anchor}/{name}" for name in self.project_files]

    def installed_file(self, anchor: str) -> str:
        return self.files(anchor)[0]

    def all_files(self, anchor: str) -> list[str]:
        """Returns every file that the client takes hooks from: the project's, then the user's."""
        return list(dict.fromkeys([*self.files(anchor), *self.files(USER_LEVEL)]))

    def is_named_in(self, path: str) -> bool:
        """Tells whether a file that may be broken seems to hold `cl`'s hooks."""
        is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
        return is_readable and f"--runtime {self.host.name}".encode() in (read_bytes(path) or b"")

    def next_step(self, anchor: str) -> str:
        return f"The hooks for `{self.host.program}` are set up. `cl doctor` proves that they work."

    def foreign_status_line(self, anchor: str) -> str:
        """Returns the file that sets a status line which is not `cl`'s."""
        return ""

    def trusting_program(self) -> str:
        """Returns what `grant_trust` needs. It is asked first, so a refusal changes nothing."""
        return ""

    def grant_trust(self, program: str, anchor: str) -> str:
        """Has the client trust the installed hooks, and says so in a sentence."""
        return self.next_step(anchor)

    def hooks_off_patterns(self, command_line: str) -> list[str]:
        """Patterns for the words that turn hooks off, besides the record's `hooks_off_flags`."""
        return []

    def harm_in(self, file: str, roots: Sequence[str], *, hooks_were_passed: bool) -> str:
        """Says what a changed settings file would do to a running client; empty if harmless."""
        return ""

    def instruction_files(self, env: Mapping[str, str]) -> list[str]:
        """Lists the files in which `cl memory connect` may name the store, the loaded one first."""
        return [expand(self.instructions, env)] if self.instructions else []

    def own_note_folders(
        self, project: str, store: str, state_file: str, env: Mapping[str, str]
    ) -> list[str]:
        """Tells where the client kept notes before it was connected to the store."""
        return []

    def memory_changes(
        self, project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
    ) -> list[Change]:
        """Returns the edits to its settings that connect it to the store, or that undo that."""
        return []


def plan_install(anchor: str, runtimes: Iterable[str], *, statusline: bool = False) -> list[Change]:
    """Git's exclusion comes first, so that no crash leaves a new file there to be committed."""
    installers = map(installer_for, dict.fromkeys(runtimes))
    changes = [c for each in installers for c in each.install(anchor, statusline=statusline)]
    created = [change.path for change in changes if change.before is None]
    return [*exclusion(anchor, add=created, drop=[]), *changes]


def plan_uninstall(anchor: str, runtimes: Iterable[str]) -> list[Change]:
    changes = []
    for installer in map(installer_for, dict.fromkeys(runtimes)):
        try:
            changes += installer.uninstall(anchor)
        except InvalidFile:  # another client's broken settings are no reason to leave hooks in
            is_ours = any(map(installer.is_named_in, installer.files(anchor)))
            if is_ours or installer.host.is_default:
                raise
    return [*changes, *exclusion(anchor, add=[], drop=[change.path for change in changes])]


def wired_runtimes(anchor: str) -> list[str]:
    """Returns the clients whose settings, the project's or the user's, hold any of `cl`'s hooks."""
    installers = (installer_for(host.name) for host in client_hosts())
    return [i.host.name for i in installers if any(map(i.has_hooks, i.all_files(anchor)))]

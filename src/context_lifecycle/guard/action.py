"""What an agent is about to do, in terms that no longer depend on its host."""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    # search: reads whatever lies below; list: sees names only; state: changes the repository or
    # its environment without naming files (`git commit`, `npm install`).
    EffectKind = Literal["read", "search", "list", "write", "delete", "state", "fetch", "unknown"]
    # spawn starts exactly one subagent; launcher may start any number; finish ends a subagent.
    ActionKind = Literal["shell", "file", "fetch", "spawn", "launcher", "finish", "other"]
    # How an effect comes about, where rules care.
    Manner = Literal[
        "",
        "move",  # a delete that keeps the content
        "all",  # a delete of this and everything beside it
        "metadata",  # modes, times or a new folder
        "tidy",  # removing a folder if it is empty, or modes that leave the owner's access
        "link",  # making a symlink
        "template",  # a new file that is copied from a template, or is a key just generated
        "load",  # read into a program's environment
        "names",  # read for its variables' names, without their values
        "count",  # read for a count, or to tell whether it matches
        "glob",  # a delete of whatever a pattern matches
        "mirror",  # a delete of whatever a copy's source lacks
        "routine",  # a test run or a build, or what one writes
    ]

# Stands for text that is known only once the command runs, in a target or an argument.
UNKNOWN = "\ufffc"


class Effect(Record):
    """One thing that a call does."""

    kind: EffectKind
    target: str  # an absolute path with symlinks resolved; a URL for fetch; a name for unknown
    recursive: bool = False
    named: str = ""  # the path before symlinks were resolved, when that differs
    manner: Manner = ""
    is_new: bool = False  # a write to a path where nothing is yet
    swept_from: str = ""  # the folder whose search turned this path up, unasked for
    inside: tuple[str, ...] | None = None  # what a recursive effect reaches, shallowest first
    inside_is_cut: bool = False  # there was more than `inside` lists
    climbed: bool = False  # reached by leaving the checkout through `..`


class Rewrite(Record):
    """The files that a Git command puts in place, as arguments for `git diff`."""

    revisions: tuple[str, ...]
    paths: tuple[str, ...] = ()
    untracked: bool = False  # it takes untracked files too


class Program(Record):
    """One program that a shell command runs, with its wrappers taken off."""

    argv: tuple[str, ...]
    runs_tests: bool = False  # a test runner, linter or type checker
    hazards: tuple[str, ...] = ()  # the ids of the command rules that describe it
    wrappers: tuple[tuple[str, ...], ...] = ()  # each with its own arguments, outermost first
    changed_variables: tuple[str, ...] = ()  # for `cl`: set or unset before it; `*` is all
    # For Git: the files and folders whose uncommitted changes it takes out of the working tree.
    reverts: tuple[str, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    folder: str = ""  # where it runs


class Action(Record):
    """One tool call."""

    tool: str  # the host's own name for it
    kind: ActionKind = "other"
    aliases: tuple[str, ...] = ()  # other names under which `allowed_tools` may list it
    effects: tuple[Effect, ...] = ()
    remote_effects: tuple[Effect, ...] = ()  # on the files of another machine or a container
    new_text: str = ""  # what a file tool would write
    prompt: str = ""  # what a subagent would be told
    command: str = ""
    programs: tuple[Program, ...] = ()
    # The words of a command that is one simple command and all literal: no list, pipe, expansion,
    # assignment or file redirect. Empty for any other command.
    literal_argv: tuple[str, ...] = ()
    sought: tuple[str, ...] = ()  # parts of the command that it only searches for or removes
    new_worktrees: tuple[str, ...] = ()  # the Git worktrees that it adds
    # The call can succeed although its tests fail, as `pytest | tail` and `pytest; echo` can.
    hides_test_exit: bool = False
    leaves_running: bool = False  # it starts a program that may outlive the call
    unreadable: str = ""  # why the call could not be analysed, when it must be refused for that

    @property
    def may_change_files(self) -> bool:
        return any(e.kind in ("write", "delete", "state", "unknown") for e in self.effects)

    @property
    def ends_in_search(self) -> bool:
        """Whether its last program is a search, which exits with 1 when it finds nothing."""
        argv = self.programs[-1].argv if self.programs else ("",)
        return argv[0] in ("grep", "egrep", "fgrep", "rg") or argv[:2] == ("git", "grep")

    @property
    def folders(self) -> tuple[str, ...]:
        """Where its programs run."""
        known = (one.folder for one in self.programs if one.folder and UNKNOWN not in one.folder)
        return tuple(dict.fromkeys(known))

    @property
    def reverted_paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for one in self.programs for path in one.reverts))

    @property
    def removed_trees(self) -> tuple[str, ...]:
        trees = (e.target for e in self._deletes if e.recursive and UNKNOWN not in e.target)
        return tuple(dict.fromkeys(trees))

    @property
    def discards_files(self) -> bool:
        """Whether it is seen to delete files, or to take their uncommitted changes away."""
        return bool(self._deletes or self.reverted_paths)

    @property
    def concerns_git(self) -> bool:
        """Whether its verdict may turn on what Git knows."""
        builds = any(e.kind == "write" and e.manner == "routine" for e in self.effects)
        return builds or self.discards_files or any(one.rewrites for one in self.programs)

    @property
    def _deletes(self) -> list[Effect]:
        return [e for e in self.effects if e.kind == "delete" and e.manner not in ("move", "tidy")]

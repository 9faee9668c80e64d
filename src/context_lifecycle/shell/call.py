"""One run of one program, and the ways to say what it does."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN, Effect
from context_lifecycle.guard.safety.entries import checkout_holding, name_matches
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.shell.options import Options, program_name
from context_lifecycle.shell.paths import STREAMS, absolute, locate, real
from context_lifecycle.shell.state import Found
from context_lifecycle.shell.syntax import CREDENTIAL, DOWNLOADED, UNSET, VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from context_lifecycle.guard.action import EffectKind, Rewrite
    from context_lifecycle.shell.state import State

_MOST_WRAPPER_WORDS = 32
# What these print of a credential may still be one.
_FILTERS = (
    *("awk", "base64", "cut", "grep", "egrep", "fgrep", "jq", "rg", "sed", "tr", "xxd", "yq"),
    *("less", "rev"),
)


class Call:
    def __init__(self, shell: State, argv: Sequence[str], stdin: str | None) -> None:
        self.shell = shell
        self.argv = argv
        self.name = program_name(argv[0])
        self.args = list(argv[1:])
        self.options = Options(())  # as the program's row reads them
        self.stdin = stdin
        self.cwd = shell.cwd
        self.hazards: list[str] = []
        self.runs_tests = False
        self.wraps = False
        self.changed_variables: tuple[str, ...] = ()
        self.builds = False  # what it writes is a build's or a test run's output
        self.reverts: list[str] = []
        self.rewrites: list[Rewrite] = []
        self.excluded: list[str] = []  # globs for what it passes over below a folder
        # What it prints. Whatever is made from a download is one too.
        self.output = DOWNLOADED if stdin and DOWNLOADED in stdin else UNKNOWN
        if stdin and self.name in _FILTERS and (CREDENTIAL in stdin or VARIABLES in stdin):
            from context_lifecycle.shell.env_names import filtered

            self.output = filtered(self.name, self.args, stdin) or self.output

    def path(self, word: str) -> str:
        return self.shell.disk.follow_new_links(absolute(word, self.cwd))

    def is_folder(self, word: str) -> bool:
        return self.shell.disk.is_folder(self.path(word))

    def exists(self, word: str) -> bool:
        return os.path.lexists(self.path(word))

    def is_scratch(self, word: str) -> bool:
        places = self.shell.places
        return is_scratch(locate("list", self.path(word), places), places)

    def enter(self, folder: str) -> None:
        self.cwd = self.path(folder)

    def touch(self, kind: EffectKind, word: str, *, follow: bool = True, **details: Any) -> None:
        if not word or (word == "-" and kind != "delete"):
            return
        path = self.path(word) if follow else absolute(word, self.cwd)
        if kind in ("read", "search") and self.shell.reads_for:
            details["manner"] = self._manner_of_reading(path)
        self.shell.spend(len(path), 1 + path.count("/") // 16)
        effect = locate(kind, path, self.shell.places, follow=follow)
        if effect.target.startswith(STREAMS):
            if kind != "delete":
                return
        elif kind in ("write", "delete") and effect.target.startswith(UNKNOWN):
            self.unknown()
        elif kind == "write" and UNKNOWN not in effect.target and not isinstance(word, Found):
            self.shell.disk.make(effect.target)
        self.shell.record(effect.replace(**details) if details else effect)

    def _manner_of_reading(self, path: str) -> str:
        if self.shell.reads_for != "names":
            return self.shell.reads_for
        from context_lifecycle.shell.env_names import has_one_line_values

        return "names" if has_one_line_values(self.shell.disk.text(path)) else ""

    def tree(
        self,
        kind: EffectKind,
        word: str,
        *,
        source: str = "",
        suffixes: tuple[str, ...] = ("",),
        hidden: bool = True,
        **details: Any,
    ) -> None:
        """Records an effect on a file or a whole folder. A copy has its `source`'s content."""
        model = self.path(source or word)
        follow = details.get("follow", True) or word.endswith("/")
        if os.path.isfile(model) or (not follow and os.path.islink(model)):
            self.touch(kind, word, **details)
            return
        root = real(self.path(word))
        inside, cut = None, False
        if os.path.isdir(model) and checkout_holding(root, self.shell.places):
            names, cut = self.shell.disk.files_below(real(model), hidden=hidden)
            paths = (f"{root}/{name}" for name in names if name.endswith(suffixes))
            inside = tuple(path for path in paths if not self._is_excluded(path[len(root) :], word))
        if cut and self.excluded and kind == "read":  # too large to tell what is left of it
            kind = "search"
        self.touch(kind, word, recursive=True, inside=inside, inside_is_cut=cut, **details)

    def _is_excluded(self, below: str, folder: str) -> bool:
        """Tools anchor their exclusions differently, so any run of whole names counts."""
        self.shell.spend(steps=len(self.excluded) // 4)
        path = f"/{folder.rstrip('/')}{below}/"
        cores = (glob.removeprefix("./").replace("**", "*").strip("/") for glob in self.excluded)
        return any(
            name_matches(path, f"*/{core.removeprefix('*/').removesuffix('/*')}/*")
            for core in cores
        )

    def read(self, word: str) -> str:
        """Returns the file's text, if this same command wrote it."""
        if isinstance(word, Found) and word.by_glob and self.is_folder(word):
            return UNKNOWN
        self.touch("read", word)
        if word in ("-", "/dev/stdin"):
            return UNKNOWN if self.stdin is None else self.stdin
        return self.shell.disk.written_text(self.path(word))

    def search(self, word: str, **details: Any) -> None:
        """Looks for something in a file or below a folder, printing little of it."""
        folder = self.is_folder(word)
        if isinstance(word, Found) and (folder or not word.by_glob):
            details["swept_from"] = word.swept_from
        if folder and self.excluded and "recursive" not in details:
            self.tree("search", word, **details)
        elif folder or not os.path.splitext(word)[1]:
            self.touch("search", word, **{"recursive": True, **details})
        else:
            self.touch("read", word, **details)

    def peek(self, word: str) -> None:
        """Records an argument that counts as read only if it names something."""
        word = word.partition("::")[0]
        path = self.path(word)
        in_settings = path.startswith(f"{self.shell.places.home}/.") and word.startswith("/")
        if os.path.isfile(path) or (in_settings and not os.path.isdir(path)):
            self.touch("read", word)
        elif os.path.isdir(path) and word.strip("./"):
            self.search(word, recursive=False)

    def write(self, word: str, **details: Any) -> None:
        self.touch("write", word, **details)

    def delete(self, word: str, *, recursive: bool = False, **details: Any) -> None:
        if isinstance(word, Found) and word.with_all:
            details.setdefault("manner", "all")
        elif word in self.shell.globbed and not recursive and not self.name.startswith("trash"):
            details.setdefault("manner", "glob")
        if not recursive:
            self.touch("delete", word, follow=False, **details)
            return
        top, *below = absolute(word, self.cwd).split("/")
        if top == UNSET and below and set(below) <= {"", ".", "*", "**", UNSET}:
            self.hazards.append("delete-unset-variable")
        self.tree("delete", word, follow=False, **details)

    def fetch(self, url: str) -> None:
        if url.lower().startswith("file:"):
            self.touch("read", "/" + url[5:].removeprefix("//localhost").lstrip("/"))
        else:
            self.shell.record(Effect(kind="fetch", target=url))

    def change_state(self, folder: str = "") -> None:
        """Records a change that names no file: to the repository in `folder`, or else anywhere."""
        target = real(self.path(folder)) if folder else self.name
        self.shell.record(Effect(kind="state", target=target))

    def publish(self) -> None:
        """Sends work where others see it, which only a run in its own copy may not do."""
        self.change_state()
        if self.shell.places.source:
            self.hazards.append("publish")

    def unknown(self, *, routine: bool = False) -> None:
        manner: Any = "routine" if routine else ""
        self.shell.record(Effect(kind="unknown", target=self.name, manner=manner))
        if self.cwd.startswith(self.shell.places.checkout + "/") and "/.." not in self.cwd:
            self.touch("search", ".")  # a program that is run in a folder works on it

    def run(self, argv: Sequence[str]) -> None:
        """Runs another program in a process of its own."""
        if argv:
            mark, wrappers = self._begin_child(len(argv))
            self.output = self.shell.run_argv(argv, self.stdin)
            self._end_child(mark, wrappers)

    def run_text(self, code: str, arguments: Sequence[str] = ()) -> None:
        """Runs shell code in a shell of its own."""
        if code.startswith(DOWNLOADED):
            self.hazards.append("run-download")
            self.unknown()
            return
        mark, wrappers = self._begin_child(0)
        self.shell.wrappers = ()
        self.shell.assign("@", *arguments)
        self.output = self.shell.run_text(code, None if code is self.stdin else self.stdin)
        self.wraps = False
        self._end_child(mark, wrappers)

    def _begin_child(self, words: int) -> tuple[int, tuple[tuple[str, ...], ...]]:
        shell = self.shell
        before = shell.mark(), shell.wrappers
        own = self.args[: max(len(self.args) - words, 0)][:_MOST_WRAPPER_WORDS]
        shell.wrappers += ((self.name, *own),)
        shell.assign(".", self.cwd)
        self.wraps = True
        return before

    def _end_child(self, mark: int, wrappers: tuple[tuple[str, ...], ...]) -> None:
        self.shell.restore(mark)
        self.shell.wrappers = wrappers

"""What the shell and the disk hold at one point of a command, and what it has done so far."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN, Program
from context_lifecycle.guard.facts import ELSEWHERE
from context_lifecycle.guard.safety.entries import is_glob, name_matches
from context_lifecycle.guard.safety.protection import SESSION_VARIABLES
from context_lifecycle.shell.paths import absolute, real
from context_lifecycle.shell.syntax import CREDENTIAL, UNSET, VARIABLES, TooComplex, without_origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from context_lifecycle.guard.action import Effect
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.shell.syntax import Node

_MOST_NAMES = 200_000  # looked at for one command
_NAMES_PER_FOLDER = 10  # what opening one counts as
_MOST_LISTED = 1000  # below one folder
_MOST_TEXT_BYTES = 1024 * 1024
# Listed themselves, but too large to enter.
BULKY = (".git", "node_modules", ".venv", "venv", "__pycache__", ".tox", ".mypy_cache", "target")
# Never copied from the environment, since arguments end up in messages and in the journal.
_SECRET_WORDS = ("TOKEN", "KEY", "SECRET", "PASS", "CREDENTIAL", "AUTH", "COOKIE", "DSN", "WEBHOOK")
# Set under the sandbox, whose commands inherit no secret variable but those that it names.
PASSED_VARIABLE = "CL_SANDBOX_KEEPS"
_CREDENTIAL_NAMES = ("_TOKEN", "_SECRET", "_PASSWORD", "_API_KEY", "_ACCESS_KEY", "_SECRET_KEY")
_CREDENTIAL_ENDINGS = (
    *("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "PWD", "KEY", "KEY_BASE"),
    *("CREDENTIAL", "DATABASE_URL", "DB_URL", "DB_URI", "MONGO_URI", "CONNECTION_STRING"),
)
_SHORTEST_CREDENTIAL = 16
_CHARACTERS_PER_STEP = 50
_SPARE_STEPS = 60_000
_MOST_PASSES = 300


def suggests_credential(name: str) -> bool:
    """Tells whether a variable whose value cannot be seen is named as credentials are."""
    name = name.upper().rstrip("_")
    fits = any(one.endswith(_CREDENTIAL_ENDINGS) for one in (name, name.removesuffix("S")))
    return fits and "PUBLI" not in name and name not in ("PWD", "OLDPWD")


class Disk:
    """The file system, as the command will have changed it so far."""

    def __init__(self) -> None:
        self.is_here = True  # another machine's folders and files cannot be read
        self.texts: dict[str, str] = {}  # files that the command writes
        self.folders: set[str] = set()  # folders that it makes
        self.removed: set[str] = set()  # folders that it removes
        self.links: dict[str, str] = {}  # symlinks that it makes
        self.new_repositories: set[str] = set()  # repositories and worktrees that it makes
        self.new_keys: set[str] = set()  # keys that it generates
        self.copies: dict[str, str] = {}  # files that it copies, and their sources
        self._made: dict[str, dict[str, bool]] = {}  # by folder: new names, and if they are folders
        self._listings: dict[str, list[tuple[str, bool]]] = {}
        self._names_left = _MOST_NAMES

    def follow_new_links(self, path: str) -> str:
        if self.links:
            parts = path.split("/")
            for end in range(2, min(len(parts), 64) + 1):
                if target := self.links.get(os.path.normpath("/".join(parts[:end]))):
                    return "/".join([target, *parts[end:]])
        return path

    def is_folder(self, path: str) -> bool:
        tidy = os.path.normpath(path)
        return tidy in self.folders or (tidy not in self.removed and os.path.isdir(path))

    def remove_folder(self, path: str) -> None:
        self.folders.discard(os.path.normpath(path))
        self.removed.add(os.path.normpath(path))

    def make_folder(self, path: str) -> None:
        path = os.path.normpath(path)
        while path not in self.folders and path.strip("/"):
            self.folders.add(path)
            self.make(path, is_folder=True)
            path = os.path.dirname(path)

    def make(self, path: str, *, is_folder: bool = False) -> None:
        """Lets later globs and searches find a path that the command writes."""
        folder, _, name = path.rpartition("/")
        self._made.setdefault(folder, {})[name] = is_folder

    def _is_there(self, path: str) -> bool:
        if os.path.lexists(path):
            return True
        folder, name = os.path.split(path.rstrip("/"))
        return bool(self._made) and name in self._made.get(real(folder), ())

    def written_text(self, path: str) -> str:
        return self.texts.get(os.path.normpath(path), UNKNOWN)

    def text(self, path: str) -> str:
        """Returns a small regular file's content, such as a patch's."""
        is_readable = self.is_here and os.path.isfile(path) and self._names_left >= 0
        if os.path.normpath(path) in self.texts or not is_readable:
            return self.written_text(path)
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read(_MOST_TEXT_BYTES)
        except OSError:
            return UNKNOWN
        self._names_left -= text.count("\n") // 4 + len(text) // 400
        return text

    def names(self, folder: str) -> list[tuple[str, bool]]:
        """Returns each name in a folder, and whether it is itself a real folder."""
        if self._names_left < 0 or not self.is_here:
            return []
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    found = [(e.name, e.is_dir(follow_symlinks=False)) for e in entries]
            except (OSError, ValueError):
                found = []
            self._listings[folder] = sorted(found)
            self._names_left -= _NAMES_PER_FOLDER
        names = self._listings[folder]
        if self._made and (made := self._made.get(real(folder))):
            names = sorted({**made, **dict(names)}.items())
        self._names_left -= len(names) + 1
        return names

    def walk(self, folder: str, *, hidden: bool = True) -> Iterator[tuple[str, bool]]:
        """Paths relative to the folder, shallowest first."""
        queue = [""]
        for parent in queue:
            for name, is_folder in self.names(f"{folder}/{parent}"):
                yield parent + name, is_folder
                if is_folder and name not in BULKY and (hidden or name[0] != "."):
                    queue.append(f"{parent}{name}/")

    def files_below(self, folder: str, *, hidden: bool = True) -> tuple[list[str], bool]:
        """Returns some paths below the folder, and whether there were more."""
        found: list[str] = []
        for path, is_folder in self.walk(folder, hidden=hidden):
            if len(found) == _MOST_LISTED:
                return found, True
            if not is_folder:
                found.append(path)
        return found, self._names_left < 0

    def glob(self, pattern: str, cwd: str) -> list[str]:
        """Returns what the shell would expand the pattern to. `**` is deep, as in zsh."""
        found = [""]
        parts = pattern.split("/")
        for index, part in enumerate(parts):
            slash = "/" * (index < len(parts) - 1)
            if not is_glob(part):
                found = [path + part + slash for path in found]
                continue
            parents, found = found, []
            for parent in parents:
                folder = absolute(parent, cwd)
                if part == "**" and slash:
                    below = self.walk(folder, hidden=False)
                    found += [
                        parent,
                        *(f"{parent}{p}/" for p, deep in below if deep and p[0] != "."),
                    ]
                    continue
                found += [
                    parent + name + slash
                    for name, _ in self.names(folder)
                    if (name[0] != "." or part[0] == ".") and name_matches(name, part)
                ]
        return [path for path in found if self._is_there(absolute(path, cwd))]


class Found(str):
    """A path that a glob or a search turned up."""

    swept_from = ""  # the folder that was searched, if the path was not asked for
    by_glob = False
    with_all = False  # the glob took everything in its folder


class State:
    """The subclass runs commands. The working directory is kept as the variable `.`."""

    def __init__(self, size: int, cwd: str, places: Places, env: Mapping[str, str]) -> None:
        self.places = places
        self.disk = Disk()
        self.effects: dict[tuple[object, ...], Effect] = {}
        self.remote_effects: list[Effect] = []
        self.programs: list[Program] = []
        self.sought: list[str] = []
        self.added_text: list[str] = []
        self.found: dict[str, Found] = {}  # paths on their way through a pipe
        self.globbed: set[str] = set()  # paths that a glob matched
        self.tested: set[str] = set()  # paths whose existence the command has asked about
        self.ran_opaque = False  # so the disk may no longer be as it is now
        self.stays_in = ""  # the working directory if the last `cd` fails, as it looks set to
        self.exit_is_lost = False  # a failure of the current command would not be the call's
        self.hides_test_exit = False
        self.leaves_running = False
        self.depth = 0
        self.pipelines = 0  # how many the current command is inside
        self.steps_left = _SPARE_STEPS + 4 * size
        self._reserve = self.steps_left - _SPARE_STEPS // 4  # loops leave this for the rest
        self.wrappers: tuple[tuple[str, ...], ...] = ()
        self.may_start_client = False
        self.reads_for = ""  # `load`, `names` or `count`, if what is read now is not shown
        self.is_sampled = False  # this pipeline has dropped some of its lines
        self.revealer: Program | None = None  # the first program that printed a credential
        self.aliases: dict[str, str] = {}
        self.new_worktrees: list[str] = []
        self.knows_environment = True
        self._env = env
        self.variables: dict[str, Sequence[str]] = {".": [cwd]}
        self._undo: list[tuple[str, Sequence[str] | None]] = []

    def run(self, node: Node, stdin: str | None) -> str:
        """Follows a command. Returns what it prints."""
        raise NotImplementedError

    def run_text(self, code: str, stdin: str | None = None) -> str:
        raise NotImplementedError

    def run_argv(self, argv: Sequence[str], stdin: str | None) -> str:
        raise NotImplementedError

    def elsewhere(self, cwd: str) -> State:
        """Returns a shell on another machine, which goes on with this one's budget."""
        there = type(self)(0, cwd, ELSEWHERE.replace(source=self.places.source), {})
        there.depth, there.steps_left, there._reserve = self.depth, self.steps_left, self._reserve
        there.disk.is_here = there.knows_environment = False
        there.ran_opaque, there.reads_for = True, self.reads_for
        return there

    def run_unchecked(self, node: Node, stdin: str | None) -> str:
        """Follows a command whose failure would not make the call fail."""
        before, self.exit_is_lost = self.exit_is_lost, True
        printed = self.run(node, stdin)
        self.exit_is_lost = before
        return printed

    def spend(self, characters: int = 0, steps: int = 1) -> None:
        """Loops, functions and variables can make a short command do a great deal."""
        self.steps_left -= steps + characters // _CHARACTERS_PER_STEP
        if self.steps_left < 0:
            raise TooComplex("it expands to too much work")

    def passes(self, values: Sequence[str]) -> Iterator[str]:
        """Yields a loop's values while they can be afforded; one more stands for the rest."""
        values = list(dict.fromkeys(values)) or [UNKNOWN]
        for index, value in enumerate(values):
            if values[index + 1 : index + 2] and (index == _MOST_PASSES or self._is_nearly_spent()):
                yield os.path.commonprefix(values[index:]) + UNKNOWN  # noqa: RUF071
                return
            yield value

    def _is_nearly_spent(self) -> bool:
        return self.steps_left < self._reserve

    @property
    def cwd(self) -> str:
        return self.variables["."][0]

    def assign(self, name: str, *values: str) -> None:
        ties_to_session = name in SESSION_VARIABLES or name in self.places.host_variables
        if ties_to_session and list(values) != [self._env.get(name)]:
            self.programs.append(Program(argv=(name,), hazards=("cl-environment",)))
        self._undo.append((name, self.variables.get(name)))
        self.variables[name] = values

    def mark(self) -> int:
        return len(self._undo)

    def restore(self, mark: int, end: int | None = None) -> None:
        """Forgets the assignments since a mark, as the end of a subshell does."""
        for name, values in reversed(self._undo[mark:end]):
            if values is None:
                self.variables.pop(name, None)
            else:
                self.variables[name] = values
        del self._undo[mark:end]

    def values(self, name: str) -> Sequence[str]:
        if name in self.variables:
            return self.variables[name]
        if name.isdigit():
            arguments = self.variables.get("@", (UNKNOWN,) * 10)
            return (
                arguments[int(name[:4]) - 1 :][:1] if name.isascii() and name != "0" else [UNKNOWN]
            )
        if name in ("$", "!", "?", "#", "RANDOM", "BASHPID") or name.startswith("#"):
            return ["0"]
        known = {"PWD": self.cwd, "HOME": self.places.home}.get(name) or self._env.get(name)
        if not self.knows_environment and suggests_credential(name.removesuffix("_FILE")):
            return [f"/run/secrets/{name}" if name.endswith("_FILE") else CREDENTIAL]
        if known is None:
            return self.places.temp_dirs[:1] if name == "TMPDIR" else [UNSET]
        secret = "@" in known or any(word in name.upper() for word in _SECRET_WORDS)
        if not secret or known.startswith("/"):
            return [known]
        is_credential = name.endswith(_CREDENTIAL_NAMES) and len(known) >= _SHORTEST_CREDENTIAL
        return [CREDENTIAL if is_credential else UNKNOWN]

    def environment(self) -> str:
        """Returns what `env` prints, of which only the credentials matter."""
        if not self.knows_environment:
            return f"{VARIABLES}{CREDENTIAL}\n"
        passed = self._env.get(PASSED_VARIABLE)
        inherited = self._env if passed is None else passed.split()
        names = [n for n in {*inherited, *self.variables} if CREDENTIAL in self.values(n)]
        return "".join(f"{name}={CREDENTIAL}\n" for name in names) or UNKNOWN

    def record(self, effect: Effect) -> None:
        self.ran_opaque |= effect.kind in ("unknown", "state")
        if UNKNOWN in effect.target:
            target, named = without_origins(effect.target), without_origins(effect.named)
            effect = effect.replace(target=target, named=named)
        key = (effect.kind, effect.target, effect.recursive, effect.named, effect.manner)
        self.effects.setdefault((*key, effect.swept_from, effect.inside, effect.climbed), effect)

"""What a person should read before merging a run's work, as far as Git and the tallies show it."""

from __future__ import annotations

import configparser
import contextlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.facts import Places
from context_lifecycle.io.files import read_bytes, read_state, remove, write_state
from context_lifecycle.io.git import GitError, git_bytes, git_fields
from context_lifecycle.lifecycle.task import messages
from context_lifecycle.models.run import RunRecord
from context_lifecycle.shell.analysis import analyse
from context_lifecycle.testing.tally import Tally, is_test_file, is_test_module, lesser_losses
from context_lifecycle.text import count, listed
from context_lifecycle.workspace.files import unticked
from context_lifecycle.workspace.repository import Repo

_READ_BYTES = 1 << 20
_MOST_FILES_READ = 50
_BUILT_SUFFIXES = (".o", ".obj", ".a", ".so", ".dylib", ".dll", ".exe", ".class", ".pyc", ".rlib")
_BUILT_FOLDER = re.compile(
    r"(?:^|/)(?:node_modules|__pycache__|\.venv|\.tox|\.next|dist|htmlcov|CMakeFiles|[^/]*\.egg-info"
    r"|target/(?:debug|release|classes)|build/(?:lib|classes))/"
)
_PROGRAM_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl|source|\.")


class _Work:
    """The files that differ between a run's base and a commit, or else the working files."""

    def __init__(self, run: RunRecord, folder: str, commit: str) -> None:
        self._folder, self._base, self._commit = folder, run.base, commit
        self._read = cache(self._content)
        if commit and run.base:
            self.changes = _changes(folder, run.base, commit)
        else:  # in the person's own checkout, only the run's account tells its work from theirs
            names = (name for cycle in run.cycles if cycle.kept for name in cycle.files)
            self.changes = {n: "M" if os.path.lexists(f"{folder}/{n}") else "D" for n in names}

    def _content(self, commit: str, name: str) -> bytes:
        with contextlib.suppress(GitError):
            return git_bytes(self._folder, "cat-file", "blob", f"{commit}:{name}")[:_READ_BYTES]
        return b""

    def before(self, name: str) -> str:
        return self._read(self._base or "HEAD", name).decode(errors="replace")

    def after(self, name: str) -> str:
        return self.bytes_after(name).decode(errors="replace")

    def bytes_after(self, name: str) -> bytes:
        if self._commit:
            return self._read(self._commit, name)
        path = f"{self._folder}/{name}"
        return (os.path.isfile(path) and read_bytes(path, _READ_BYTES)) or b""

    def names(self, status: str) -> list[str]:
        return [name for name, how in self.changes.items() if how == status]

    def base_files(self) -> list[str]:
        return git_fields(self._folder, "ls-tree", "-r", "-z", "--name-only", self._base)


def _changes(folder: str, base: str, commit: str) -> dict[str, str]:
    """Returns `A`, `D`, `M` or `T` for each file that differs."""
    fields = git_fields(
        folder, "diff-tree", "-r", "-z", "--name-status", "--end-of-options", base, commit
    )
    pairs = zip(fields[1::2], fields[::2], strict=True)
    return {name: status for name, status in pairs if not is_own_state(name)}


def concerns(
    run: RunRecord, folder: str, commit: str, start: Tally | None = None, now: Tally | None = None
) -> list[str]:
    """Returns the sentences. `start` and `now` are the tallies before the run and of `commit`."""
    work = _Work(run, folder, commit)
    commands = [command for command in (run.gate_command, run.validation_command) if command]
    is_refused = any(cycle.commit_refusal for cycle in run.cycles[-1:])
    sentences = [] if run.lease.get("read_only") or is_refused else list(_no_work(work))
    if not commands:
        sentences.append("There is no gate, so nothing has checked this work.")
    sentences += lesser_losses(start, now)
    deleted = [name for name in work.names("D") if is_test_module(name)]
    if not (start and now) and len(deleted) > sum(map(is_test_module, work.names("A"))):
        sentences.append(f"Test files were deleted: {listed(deleted)}.")
    if commands and (changed := _gate_definitions(work, commands, run.folder)):
        sentences.append(f"The work changes what defines the gate: {listed(changed)}.")
    if built := _build_output(work):
        amount = count(len(built), "file")
        sentences.append(f"The work adds what looks like build output, {amount}: {listed(built)}.")
    if run.session_id and (unheard := messages(SessionPaths(run.anchor, run.session_id).unheard)):
        said = listed([f'"{text}"' for text in unheard])
        sentences.append(f"The agent had stopped before it could hear what you told it: {said}.")
    return sentences


def _no_work(work: _Work) -> Iterator[str]:
    def only_ticks(name: str) -> bool:
        before, after = work.before(name), work.after(name)
        return before != after and unticked(before) == unticked(after)

    if not work.changes:
        yield "Nothing was changed."
    elif all(map(only_ticks, work.changes)):
        yield f"Nothing was changed but the boxes ticked in {listed(list(work.changes))}."


def _build_output(work: _Work) -> list[str]:
    """Returns new files of a kind that a build makes, unless the project commits that kind."""

    def kind(name: str) -> str:
        if folder := _BUILT_FOLDER.search(name):
            return name[: folder.end()]
        return os.path.splitext(name)[1] if name.endswith(_BUILT_SUFFIXES) else ""

    added = [name for name in work.names("A") if not re.search("fixtures/|testdata/", name)]
    committed = set(map(kind, work.base_files())) if any(map(kind, added)) else set()
    bare = [name for name in added if os.path.splitext(name)[1] in ("", ".out", ".bin", ".test")]
    programs = {n for n in bare[:_MOST_FILES_READ] if work.bytes_after(n)[:4] in _PROGRAM_MAGIC}
    return [name for name in added if name in programs or kind(name) not in {"", *committed}]


# What defines the gate.


def _in_pyproject(tool: str) -> Callable[[str], object]:
    return lambda text: tomllib.loads(text).get("tool", {}).get(tool)


def _in_setup_cfg(*starts: str) -> Callable[[str], object]:
    def part(text: str) -> object:
        sections = configparser.RawConfigParser(strict=False)
        sections.read_string(text)
        return {name: dict(keys) for name, keys in sections.items() if name.startswith(starts)}

    return part


def _package_part(text: str) -> object:
    package = json.loads(text or "{}")
    scripts = package.get("scripts", {}).items()
    tests = {name: line for name, line in scripts if re.match(r"(?:pre|post)?test\b", name)}
    return tests, [package.get(runner) for runner in ("jest", "mocha", "vitest", "ava")]


# Files' names, the part of them that says which tests run and how they are judged, and the
# program without which the gate does not read that part.
_SETTINGS: tuple[tuple[str, Callable[[str], object], str], ...] = (
    ("pyproject.toml", _in_pyproject("pytest"), ""),
    ("setup.cfg", _in_setup_cfg("tool:pytest"), ""),
    ("tox.ini", _in_setup_cfg("pytest"), ""),
    ("conftest.py *pytest.ini *pytest.toml .rspec phpunit.xml*", str, ""),
    ("package.json", _package_part, ""),
    ("jest.config.* vitest.config.* vitest.workspace.* .mocharc* playwright.config.*", str, ""),
    ("pyproject.toml", _in_pyproject("tox"), "tox"),
    ("setup.cfg", _in_setup_cfg("tox:", "testenv"), "tox"),
    ("tox.ini tox.toml", str, "tox"),
    ("noxfile.py", str, "nox"),
    ("Makefile makefile GNUmakefile", str, "make"),
    ("justfile Justfile", str, "just"),
)


def _gate_definitions(work: _Work, commands: Sequence[str], folder: str) -> list[str]:
    """Returns the changed files among the runners' settings and the scripts that the gate runs."""
    scripts: set[str] = set()
    for command in commands:
        _follow(work, command, folder, scripts, set())

    def defines(name: str) -> bool:
        own_name = os.path.basename(name)
        if name in scripts or own_name in scripts:
            return not is_test_module(name)
        parts = [
            part
            for patterns, part, program in _SETTINGS
            if program in ("", *scripts) and any(fnmatchcase(own_name, p) for p in patterns.split())
        ]
        try:
            return any(part(work.before(name)) != part(work.after(name)) for part in parts)
        except (ValueError, AttributeError, configparser.Error):  # it does not parse
            return True

    return [name for name in work.changes if not _BUILT_FOLDER.search(name) and defines(name)]


def _follow(work: _Work, command: str, folder: str, scripts: set[str], seen: set[str]) -> None:
    """Adds the programs and scripts that a command runs, through recipes and shell scripts too."""
    if not command or command in seen:
        return
    seen.add(command)
    places = Places(anchor="/", checkout="/")
    cwd = os.path.normpath(f"/{folder}")
    for program in analyse(command, tool="Bash", cwd=cwd, places=places, env={}).programs:
        name, *rest = program.argv
        words = [word for word in rest if not word.startswith("-")]
        here, inner = os.path.relpath(program.folder or cwd, "/"), list[str]()
        scripts.update([name, *(words[:1] if "-m" in rest else ())])
        if name == "make":
            rules = work.before(os.path.normpath(f"{here}/Makefile"))
            recipes = (re.search(rf"(?m)^{re.escape(w)} *:.*((?:\n\t.*)+)", rules) for w in words)
            inner = [re.sub(r"\n\t[@+-]*", "\n", recipe[1]) for recipe in recipes if recipe]
        elif name in ("npm", "pnpm", "yarn", "bun"):
            manifest = os.path.normpath(f"{here}/package.json")
            was, now = (
                _scripts(text, words) for text in (work.before(manifest), work.after(manifest))
            )
            scripts.update([manifest] * (was != now))
            inner = was
        else:
            is_given = words and "-m" not in rest and _INTERPRETER.fullmatch(name)
            scripts.add(script := os.path.normpath(f"{here}/{words[0] if is_given else name}"))
            inner = [work.before(script)] if script.endswith(".sh") else []
        for line in inner:
            _follow(work, line, here, scripts, seen)


def _scripts(package: str, names: Sequence[str]) -> list[str]:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        scripts = json.loads(package)["scripts"]
        return [str(scripts[name]) for name in names if name in scripts]
    return []


# The base's tests on the new code, which alone show a test whose body was emptied over a bug.


def base_tests(folder: str, base: str, commit: str) -> list[str]:
    """Returns the base's test files that the commit changes or deletes."""
    return [
        name
        for name, status in _changes(folder, base, commit).items()
        if status != "A" and is_test_file(name) and not os.path.isdir(f"{folder}/{name}")
    ]


@contextlib.contextmanager
def base_tests_restored(folder: str, base: str, names: Sequence[str]) -> Iterator[None]:
    """Gives these files the base's content for a while. After a kill, call `put_own_tests_back`.

    New test modules are taken out too, since a test that was moved would clash with itself.
    """
    put_own_tests_back(folder)
    added = (name for name, status in _changes(folder, base, "HEAD").items() if status == "A")
    names = [*names, *filter(is_test_module, added)]
    with Repo(folder).drafting() as draft:
        draft.git("update-index", "--add", "--remove", "-z", "--stdin", given=_for_git(names))
        own = draft.git("write-tree")
    write_state(_marker(folder), {"own": own, "base": base, "names": names})
    try:
        _swap(folder, names, own, base)
        yield
    finally:
        put_own_tests_back(folder)


def put_own_tests_back(folder: str) -> None:
    """Ends `base_tests_restored`, however far it had come. Otherwise it does nothing."""
    if swapped := read_state(_marker(folder)):
        _swap(folder, swapped["names"], swapped["base"], swapped["own"])
        remove(_marker(folder))


def _marker(folder: str) -> str:
    return f"{Repo(folder).git_dir}/cl-base-tests.json"


def _swap(folder: str, names: Sequence[str], old: str, new: str) -> None:
    """Gives the files what they hold in the tree `new`, and deletes those that only `old` has."""
    if names := list(_changes(folder, old, new).keys() & names):
        with Repo(folder).drafting() as draft:
            draft.git("read-tree", "--end-of-options", old)
            options = (f"--source={new}", "--pathspec-from-file=-", "--pathspec-file-nul")
            draft.git("--literal-pathspecs", "restore", *options, given=_for_git(names))


def _for_git(names: Sequence[str]) -> str:
    return "".join(f"{name}\0" for name in names)

"""The words of the program tables: what a program does to an operand, or does regardless."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.paths import search_effects
from context_lifecycle.shell.state import Found
from context_lifecycle.shell.syntax import DOWNLOADED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from context_lifecycle.shell.call import Call

_FORMATTING_TASKS = {"format", "fmt", "fix", "autofix", "reformat", "prettier", "prettify", "black"}
_FORMATTING_TASKS |= {"isort", "gofmt", "scalafmt", "spotless", "tidy", "autocorrect", "write"}
_LOCAL_TASKS = {"install", "uninstall", "clean", "distclean", *_FORMATTING_TASKS}
_REMOTE_TASKS = {"deploy", "publish", "release", "migrate"}
_CHANGING_VERBS = {"install", "uninstall", "develop", "upgrade", "downgrade", "deploy", "publish"}
_CHANGING_VERBS |= {"migrate"}
_LOCAL_VERBS = {"makemigrations", "revision", "init", "generate", "startapp", "startproject"}
_TESTING_TASKS = {"test", "tests", "check", "lint", "typecheck", "types", "verify", "e2e", "ci"}
_TESTING_TASKS |= {"diff", "validate", "dry"}


def _script(call: Call, word: str) -> None:
    """A file that is run."""
    if DOWNLOADED in call.read(word):
        call.hazards.append("run-download")
    call.unknown()


def _test(call: Call) -> None:
    call.runs_tests = True
    call.unknown(routine=True)


def _task(call: Call, name: str, changing: set[str] = _LOCAL_TASKS | _REMOTE_TASKS) -> None:
    """A target of a task runner, judged by the words of its name."""
    for one in name[:200].split(","):
        spaced = "".join(f" {c.lower()}" if c.isupper() else c if c.isalnum() else " " for c in one)
        words = set() if "=" in one else set(spaced.split())
        call.runs_tests |= bool(words & _TESTING_TASKS - {"diff", "dry"})
        if words & changing and (words & {"fix", "write"} or not words & _TESTING_TASKS):
            call.change_state("" if words & _REMOTE_TASKS else ".")


def _verb(call: Call, word: str) -> None:
    """The subcommand of a program that no row lists."""
    if word in _CHANGING_VERBS or word in _LOCAL_VERBS:
        call.change_state("." if word in _LOCAL_VERBS else "")


def _names(call: Call, glob: str) -> None:
    """A filter on the names of the files that are searched."""
    places = call.shell.places
    if glob.startswith("!"):
        call.excluded.append(glob[1:])
        return
    for effect in search_effects("search", path=".", pattern=glob, cwd=call.cwd, places=places):
        if "/" in glob.lstrip("*/") or effect.kind == "read":
            call.shell.record(effect.replace(recursive=False))


def _place(call: Call, word: str) -> None:
    """A folder that is filled with files of unknown names."""
    call.write(word, inside=())
    call.shell.disk.make_folder(call.path(word))
    call.unknown(routine=True)


def _make_folder(call: Call, word: str) -> None:
    if not call.is_folder(word):
        call.write(word, manner="metadata", inside=())
        call.shell.disk.make_folder(call.path(word))


def _wipe(call: Call, word: str) -> None:
    call.delete(word, recursive=True)
    call.shell.disk.remove_folder(call.path(word))


def _stamp(call: Call, word: str) -> None:
    """Times or the owner. A sweep over the checkout may take in protected files too."""
    manner = "tidy" if isinstance(word, Found) else "metadata"
    call.write(word, manner=manner if call.exists(word) else "")


def _save(call: Call, word: str) -> None:
    """A file that takes the program's output."""
    call.write(word)
    call.shell.disk.texts[os.path.normpath(call.path(word))] = call.output


def _output(call: Call, word: str) -> None:
    """Where the result goes, unless the word names a format, as in `-o json`."""
    is_path = "/" in word or os.path.splitext(word)[1][1:2].isalpha()
    if is_path and not set(word) & set("={:,"):
        _product(call, word)


def _product(call: Call, word: str) -> None:
    call.write(word, inside=(), manner="routine" if call.builds else "")


def _package(call: Call, name: str) -> None:
    """A package that is removed."""
    if name.lower().replace("_", "-").startswith("context-lifecycle"):
        call.hazards.append("cl-uninstall")


def _key(call: Call, word: str) -> None:
    """A file that takes a key which has just been generated."""
    is_new = not call.exists(word)
    call.write(word, manner="template" if is_new else "")
    if is_new:
        call.shell.disk.new_keys.add(os.path.normpath(call.path(word)))


def _use_key(call: Call, word: str) -> None:
    """A key that is read. One that this same command generated guards nothing yet."""
    is_new = os.path.normpath(call.path(word)) in call.shell.disk.new_keys
    call.touch("read", word, manner="template" if is_new else "")


def _variable(call: Call, word: str) -> None:
    name, equals, value = word.partition("=")
    if equals and name.endswith("_ENV"):
        call.shell.assign(name, value)


def _run_remotely(call: Call) -> None:
    if "--" in call.args:
        call.run_elsewhere(call.args[call.args.index("--") + 1 :])


def _sample(call: Call) -> None:
    call.output, call.shell.is_sampled = call.stdin or UNKNOWN, True


def _install(call: Call) -> None:
    """Into the virtual environment that the program is in, or that this command activated."""
    folder = os.path.dirname(call.argv[0])
    call.change_state(folder or "".join(call.shell.variables.get("VIRTUAL_ENV", ())))


def edit(call: Call, word: str, suffixes: tuple[str, ...] = ("",)) -> None:
    """Rewrite a file, the files of one language below a folder, or what a quoted glob matches."""
    word = word.removesuffix("...") or "."
    if call.is_folder(word):
        call.tree("write", word, suffixes=suffixes, hidden=False)
        return
    matches = call.shell.disk.glob(word, call.cwd) if "*" in word and len(word) < 1024 else []
    for match in matches or [word]:
        call.write(match)


ROLES: dict[str, Callable[[Call, str], object]] = {
    "text": lambda call, word: None,
    "pattern": lambda call, word: call.shell.sought.append(word),
    "list": lambda call, word: call.touch("list", word),
    "read": lambda call, word: call.read(word),
    "scan": lambda call, word: None if call.is_folder(word) else call.search(word, recursive=False),
    "search": lambda call, word: call.search(word),
    "tree": lambda call, word: call.tree("read", word),
    "peek": lambda call, word: call.peek(word),
    "load": lambda call, word: call.touch("read", word, manner="load"),
    "write": lambda call, word: call.write(word),
    "delete": lambda call, word: call.delete(word),
    "wipe": _wipe,
    "mode": lambda call, word: call.write(word, manner="metadata"),
    "modes": lambda call, word: call.tree("write", word, manner="metadata"),
    "fetch": lambda call, word: call.fetch(word),
    "url": lambda call, word: call.fetch(word) if "://" in word else None,
    "cd": lambda call, word: call.enter(word),
    "repo": lambda call, word: call.change_state("."),
    "shell": lambda call, word: call.run_text(word),
    "script": _script,
    "task": _task,
    "names": _names,
    "rewrite": lambda call, word: edit(call, word) if call.exists(word) else None,
    "exclude": lambda call, word: call.excluded.extend(word.split(",")),
    "verb": _verb,
    "place": _place,
    "mkdir": _make_folder,
    "stamp": _stamp,
    "owner": lambda call, word: (_stamp if call.exists(word) else ROLES["mode"])(call, word),
    "save": _save,
    "output": _output,
    "package": _package,
    "product": _product,
    "project": lambda call, word: call.change_state(word),
    "formatter": lambda call, word: _task(call, word, _FORMATTING_TASKS),
    "rmdir": lambda call, word: call.delete(word, manner="tidy"),
    "key": _key,
    "use-key": _use_key,
    "variable": _variable,
    "remote-shell": lambda call, word: call.run_elsewhere(["sh", "-c", word] if word else ["sh"]),
}
TRAITS: dict[str, Callable[[Call], object]] = {
    "skip": lambda call: None,
    "unknown": lambda call: call.unknown(),
    "build": lambda call: call.unknown(routine=True),
    "state": lambda call: call.change_state(),
    "repo": lambda call: call.change_state("."),
    "lint": lambda call: setattr(call, "runs_tests", True),
    "test": _test,
    "pass": lambda call: setattr(call, "output", call.stdin or UNKNOWN),
    "silent": lambda call: setattr(call, "output", ""),
    "word": lambda call: setattr(call, "output", "_"),  # prints something with no slash in it
    "download": lambda call: setattr(call, "output", DOWNLOADED),
    "runs-input": lambda call: call.run_text(call.stdin or UNKNOWN),
    "here": lambda call: call.change_state("."),  # to the project that it is run in
    "install": _install,
    "runs-remotely": _run_remotely,  # whatever follows `--`
    "sample": _sample,  # passes some of its input on
    "clears": lambda call: call.shell.assign("*", ""),  # the environment
}

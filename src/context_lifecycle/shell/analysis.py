"""Follows a shell command from start to end, taking every branch, to the action that is judged."""

from __future__ import annotations

import os
import sys

from context_lifecycle.guard.action import UNKNOWN, Action, Effect, Program
from context_lifecycle.shell.call import Call
from context_lifecycle.shell.expand import fields, text_of, with_home
from context_lifecycle.shell.lexer import parse
from context_lifecycle.shell.paths import absolute, encodable
from context_lifecycle.shell.programs.dispatch import dispatch
from context_lifecycle.shell.programs.rows import ROLES
from context_lifecycle.shell.state import State
from context_lifecycle.shell.syntax import (
    CREDENTIAL,
    DOWNLOADED,
    MOST_BYTES,
    MOST_LEVELS,
    TooComplex,
    check_depth,
    literal_argv,
    plain,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from context_lifecycle.guard.facts import Places
    from context_lifecycle.shell.syntax import Node, Word

_FRAMES_PER_LEVEL = 30
_DECLARERS = ("export", "local", "declare", "typeset", "readonly")
_LONGEST_REMEMBERED = 2 * 1024 * 1024
_MOST_CALL_LEVELS = 20
_MOST_FILTERS = 10
_KEY_GENERATORS = ("openssl gen", "openssl rand", "openssl ecparam", "wg gen", "age-keygen")


def analyse(command: str, *, tool: str, cwd: str, places: Places, env: Mapping[str, str]) -> Action:
    """Never raises: what cannot be analysed comes back with `unreadable` set."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MOST_LEVELS)
    try:
        return follow(command, tool=tool, cwd=cwd, places=places, env=env)
    except TooComplex as error:
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply"
    except Exception as error:  # the guard must not turn off silently
        reason = f"a bug in cl ({type(error).__name__}) stopped the analysis"
    finally:
        sys.setrecursionlimit(limit)
    effects = (Effect(kind="unknown", target="an unreadable command"),)
    return Action(tool=tool, kind="shell", command=command, effects=effects, unreadable=reason)


def follow(command: str, *, tool: str, cwd: str, places: Places, env: Mapping[str, str]) -> Action:
    """Does what `analyse` does, but may raise."""
    encoded = os.fsencode(encodable(command[: MOST_BYTES + 1]))
    if len(encoded) > MOST_BYTES:
        raise TooComplex("it is longer than 1 MB")
    script = parse(os.fsdecode(encoded).replace("\0", ""))
    shell = Walk(len(encoded), absolute(cwd, places.checkout), places, env)
    if CREDENTIAL in shell.run(script, None) and shell.revealer:
        shell.programs.append(shell.revealer.replace(hazards=("print-credential",)))
    return Action(
        tool=tool,
        kind="shell",
        command=command,
        effects=tuple(shell.effects.values()),
        remote_effects=tuple(shell.remote_effects),
        programs=tuple(shell.programs),
        literal_argv=literal_argv(script),
        new_text="\n".join(shell.added_text),
        new_worktrees=tuple(shell.new_worktrees),
        sought=tuple(shell.sought),
        hides_test_exit=shell.hides_test_exit,
        leaves_running=shell.leaves_running,
    )


def _assigned_name(word: Word) -> str:
    first = word[0] if word else None
    if first is None or first.kind != "text" or first.quoted or "=" not in first.text:
        return ""
    name = first.text.partition("=")[0].removesuffix("+").partition("[")[0]
    return name if name.isidentifier() else ""


def _mentions_env_file(node: Node) -> bool:
    words = (*node.words, *(redirect.word for redirect in node.redirects))
    return any(".env" in part.text or ".vars" in part.text for word in words for part in word)


def _generates_key(argv: Sequence[str]) -> bool:
    return bool(argv) and " ".join(argv[:2]).startswith(_KEY_GENERATORS)


class Walk(State):
    def __init__(self, size: int, cwd: str, places: Places, env: Mapping[str, str]) -> None:
        super().__init__(size, cwd, places, env)
        self._functions: dict[str, Node] = {}
        self._calling: list[str] = []

    def run_text(self, code: str, stdin: str | None = None) -> str:
        self.spend(steps=len(code) // 2)
        return self.run(parse(code, self.depth), stdin)

    def run(self, node: Node, stdin: str | None) -> str:
        self.spend()
        if node.kind == "simple":
            return self._stage([node], 0, stdin)
        stdin, outputs = self._redirect(node, stdin)
        mark, was_lost = self.mark(), self.exit_is_lost
        self.exit_is_lost |= node.kind in ("for", "while", "background")
        self.leaves_running |= node.kind == "background"
        if node.kind == "function":
            printed = self._define(node)
        elif node.kind == "pipeline":
            printed = self._pipeline(node.children, stdin)
        elif node.kind == "for":
            printed = self._for(node, stdin)
        elif node.kind == "while":
            printed = self._while(node, stdin)
        else:
            printed = self._sequence(node.children, stdin)
        self.exit_is_lost = was_lost
        if node.kind in ("subshell", "background"):
            self.restore(mark)
            self.stays_in = ""
        elif node.kind == "broken":
            self.record(Effect(kind="unknown", target="a command that does not parse"))
        return self._deliver(printed, outputs)

    def _sequence(self, nodes: Sequence[Node], stdin: str | None) -> str:
        printed = []
        # A failure reaches the end of a list only through `&&`.
        last_chain = max((i for i, node in enumerate(nodes) if node.after != "&&"), default=0)
        for index, node in enumerate(nodes):
            if node.after == ";" and self.stays_in:
                self.assign(".", self.stays_in)
                self.stays_in = ""
            cwd, failed = self.cwd, self.stays_in
            printed.append((self.run_unchecked if index < last_chain else self.run)(node, stdin))
            if node.after == "||" and not failed and self.cwd != cwd:
                self.assign(".", cwd)  # a fallback that will not be needed
                self.stays_in = ""
        return "".join(printed)

    def _pipeline(self, stages: Sequence[Node], stdin: str | None) -> str:
        self.pipelines += 1
        failed, self.is_sampled = self.stays_in, False
        was_lost, fails_as_one = self.exit_is_lost, "-o pipefail" in self.variables
        for index, stage in enumerate(stages):
            self.exit_is_lost = was_lost or (stage is not stages[-1] and not fails_as_one)
            mark, self.stays_in = self.mark(), ""
            is_simple = stage.kind == "simple"
            stdin = self._stage(stages, index, stdin) if is_simple else self.run(stage, stdin)
            self.spend(len(stdin))
            self.restore(mark)
        self.stays_in, self.is_sampled = failed, False
        self.pipelines -= 1
        return stdin or ""

    def _stage(self, stages: Sequence[Node], index: int, stdin: str | None) -> str:
        """Follows a simple command. Later stages decide what it shows of an environment file."""
        before = self.reads_for
        if not before and _mentions_env_file(stages[index]):
            from context_lifecycle.shell.env_names import what_is_shown

            self.reads_for = what_is_shown(stages[index : index + _MOST_FILTERS])
        printed = self._simple(stages[index], stdin)
        self.reads_for = before
        return printed

    def _for(self, node: Node, stdin: str | None) -> str:
        name, *words = node.words or [[]]
        printed = []
        for value in self.passes([field for word in words for field in fields(word, self)]):
            self.assign(plain(name), value)
            printed.append(self._sequence(node.children, stdin))
        return "".join(printed)

    def _while(self, node: Node, stdin: str | None) -> str:
        """A loop that starts with `read` gets a line on each pass."""
        test = node.children[0]
        if not stdin or "read" not in map(plain, test.words[:3]):
            return self._sequence(node.children, stdin)
        lines = self.passes(stdin.splitlines())
        return "".join(
            self.run(test, one) + self._sequence(node.children[1:], UNKNOWN) for one in lines
        )

    def _define(self, node: Node) -> str:
        if node.children and node.words:
            self._functions[plain(node.words[0])] = node.children[0]
        return ""

    def _simple(self, node: Node, stdin: str | None) -> str:
        count = next((i for i, word in enumerate(node.words) if not _assigned_name(word)), None)
        assignments, words = node.words[:count], node.words[count:] if count is not None else []
        if words and plain(words[0]) in _DECLARERS:
            assignments = [word for word in node.words if _assigned_name(word)]
            words = [word for word in words if not _assigned_name(word)]
            lasting = True
        else:
            lasting = not words
        argv: list[str] = []
        for word in words:
            before = self.reads_for
            # `export $(cat .env)` and `env $(cat .env) COMMAND` do what `source .env` does.
            sets = argv[:1] == ["export"] or (argv == ["env"] and word is not words[-1])
            self.reads_for = "load" if sets else before
            argv += fields(word, self, stdin)
            self.reads_for = before
        stdin, outputs = self._redirect(node, stdin, argv)
        mark = self.mark()
        for word in assignments:
            self._assign(word, stdin)
        assigned = self.mark()
        if lasting and assignments and argv:
            argv.append("--")  # so that it is not taken for an `export` that lists every variable
        printed = self.run_argv(argv, stdin) if argv else "" if assignments else stdin or ""
        if not lasting:
            self.restore(mark, assigned)
        return self._deliver(printed, outputs)

    def _assign(self, word: Word, stdin: str | None) -> None:
        name = _assigned_name(word)
        head, _, start = word[0].text.partition("=")
        before = list(self.variables.get(name, ())) if head.endswith("+") else []
        self.spend(sum(map(len, before)), len(before) // 10)
        if word[-1].kind == "array":
            self.assign(name, *before, *(f for one in word[-1].words for f in fields(one, self)))
        else:
            value = with_home(start, self) + text_of(word[1:], self, stdin)
            self.assign(name, "".join(before) + value)

    def run_argv(self, argv: Sequence[str], stdin: str | None) -> str:
        self.spend(steps=1 + len(argv) // 4)
        check_depth(self.depth)
        self.depth += 1
        if argv[0] in self._functions and not self.wrappers:
            printed = self._call_function(argv, stdin)
        elif alias := self.aliases.pop(argv[0], ""):  # taken out, since it may name itself
            printed = self._call_alias(alias, argv, stdin)
            self.aliases[argv[0]] = alias
        else:
            printed = dispatch(Call(self, argv, stdin))
        self.depth -= 1
        return printed

    def _call_alias(self, code: str, argv: Sequence[str], stdin: str | None) -> str:
        mark = self.mark()
        self.assign("@", *argv[1:])
        printed = self.run_text(f'{code} "$@"', stdin)
        self.restore(mark, mark + 1)
        return printed

    def _call_function(self, argv: Sequence[str], stdin: str | None) -> str:
        name = argv[0]
        if name in self._calling or len(self._calling) > _MOST_CALL_LEVELS:
            if self.pipelines and stdin is not None and len(argv) == 1:
                self.programs.append(Program(argv=(name,), hazards=("fork-bomb",)))
            return UNKNOWN
        self._calling.append(name)
        mark = self.mark()
        self.assign("@", *argv[1:])
        printed = self.run(self._functions[name], stdin)
        self.restore(mark, mark + 1)
        self._calling.pop()
        return printed

    def _redirect(
        self, node: Node, stdin: str | None, argv: Sequence[str] = ()
    ) -> tuple[str | None, list[tuple[str, bool]]]:
        """Returns the command's input, and its output files with whether they are appended to."""
        outputs = []
        for redirect in node.redirects:
            operator = redirect.operator
            if operator.startswith("<<"):
                stdin = text_of(redirect.word, self)
                continue
            call = Call(self, ["redirect"], None)
            for target in fields(redirect.word, self):
                if operator.endswith("&") and (target.rstrip("-").isdigit() or target == "-"):
                    continue
                if target.startswith(("/dev/tcp/", "/dev/udp/")):
                    call.fetch(target[9:])
                elif operator.startswith("<") and operator != "<>":
                    stdin = call.read(target)
                else:
                    ROLES["key" if _generates_key(argv) else "write"](call, target)
                    if redirect.descriptor in ("", "1"):
                        outputs.append((call.path(target), ">>" in operator))
        return stdin, outputs

    def _deliver(self, printed: str, outputs: list[tuple[str, bool]]) -> str:
        for path, appends in outputs:
            text = (self.disk.written_text(path) + "\n") * appends + printed
            if len(text) > _LONGEST_REMEMBERED or (appends and len(text) > 20_000):
                text = DOWNLOADED if DOWNLOADED in printed else UNKNOWN
            self.disk.texts[os.path.normpath(path)] = text
        return "" if outputs else printed

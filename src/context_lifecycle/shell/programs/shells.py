"""Commands that run shell code or set up another program's environment."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.shell.options import Options
from context_lifecycle.shell.programs.rows import ROLES, apply_row, guess_from_arguments
from context_lifecycle.shell.syntax import DOWNLOADED, UNSET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call


def shell(call: Call) -> None:
    options = Options(call.args, "-o -O --rcfile --init-file", stop=0)
    operands = options.operands
    if options.has("-c"):
        call.shell.assign("0", *operands[1:2])
        call.run_text("".join(operands[:1]), operands[2:])
    elif options.has("-n"):
        call.read("".join(operands[:1]))
    elif options.has("-s") or not operands:
        call.run_text(call.stdin or UNKNOWN, operands)
    else:
        _run_file(call, operands[0], operands[1:])


def _run_file(call: Call, word: str, arguments: list[str]) -> None:
    """A script on disk is opaque. One that this same command wrote or fetched is not."""
    code = call.read(word)
    if code != UNKNOWN:
        call.run_text(code, arguments)
    else:
        guess_from_arguments(call, arguments)


def new_script(call: Call) -> None:
    first_line = call.read(call.argv[0]).partition("\n")[0].rstrip()
    if first_line.startswith("#!") and not first_line.endswith("sh"):
        ROLES["script"](call, call.argv[0])
    else:
        _run_file(call, call.argv[0], call.args)


def source(call: Call) -> None:
    word = "".join(call.args[:1])
    call.touch("read", word, manner="load")
    code = call.stdin if word == "/dev/stdin" else call.shell.disk.written_text(call.path(word))
    if code and code != UNKNOWN:
        _run_here(call, code)
    elif "/activate" in word:
        call.shell.assign("VIRTUAL_ENV", call.path(word).rpartition("/bin/")[0])
    else:
        call.unknown()


def evaluate(call: Call) -> None:
    if call.name == "eval":
        _run_here(call, " ".join(call.args))
    elif call.name == "alias":
        for arg in call.args:
            name, _, code = arg.partition("=")
            call.shell.aliases[name] = code
    elif len(call.args) > 1 and not call.args[0].startswith("-"):
        call.run_text(call.args[0])


def _run_here(call: Call, code: str) -> None:
    if code.startswith(DOWNLOADED):
        call.run_text(code)
    else:
        call.output = call.shell.run_text(code, None if code is call.stdin else call.stdin)


def env(call: Call) -> None:
    row = "command -u,--unset,-S,--split-string= -C,--chdir=cd -i,--ignore-environment:>clears"
    options = Options(call.args, "-u --unset -C --chdir -S --split-string", stop=0)
    mark = call.shell.mark()
    for name in options.values("-u --unset"):
        call.shell.assign(name, UNSET)
    if split := options.value("-S --split-string"):
        call.run_text(" ".join(["env", split, *options.operands]))
    elif options.operands or options.has("-i --ignore-environment"):
        apply_row(call, row, call.args)
    else:
        call.output = call.shell.environment()
    call.shell.restore(mark)


def watch(call: Call) -> None:
    """It joins its operands for a shell, or with `-x` runs them as they are. Both count."""
    words = Options(call.args, "-n --interval -q --equexit", stop=0).operands
    call.run_text(" ".join(words))
    if any(" " in word for word in words[1:]):
        call.run(words)


def mise(call: Call) -> None:
    """`mise exec` takes tools before its command, and any word that it doesn't know is a task."""
    options = Options(call.args, "-C --cd -E --env -c --command -j --jobs")
    call.enter(options.value("-C --cd", "."))
    verb, *words = options.operands or [""]
    if options.has("--help -h -n --dry-run"):
        return
    if verb in ("exec", "x"):
        for code in options.values("-c --command"):
            call.run_text(code)
        given = call.args[call.args.index(verb) + 1 :]
        call.run(options.operands[options.before_dashes :] if options.before_dashes else given)
    elif verb in ("install", "i", "use", "u", "uninstall", "upgrade", "up", "prune", "set"):
        call.change_state()
    elif verb not in ("", "ls", "list", "tasks", "current", "which", "where", "env", "doctor"):
        apply_row(call, "task... +build", ["--", *(words if verb in ("run", "r") else [verb])])

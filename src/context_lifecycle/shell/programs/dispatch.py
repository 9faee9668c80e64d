"""Finding what is known about a program, and loading no more than that."""

from __future__ import annotations

import os
import sys

from context_lifecycle.guard.action import UNKNOWN, Program
from context_lifecycle.shell.paths import real
from context_lifecycle.shell.programs.common import COMMON
from context_lifecycle.shell.programs.rows import apply_row, find_row, guess_from_arguments
from context_lifecycle.shell.syntax import DOWNLOADED, without_origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

# Programs that a row cannot describe, and the function of this package that does.
HANDLERS = {
    "cd pushd popd": "builtins.change_directory",
    "echo printf": "builtins.echo",
    "cat": "builtins.cat",
    "pwd dirname basename realpath readlink": "builtins.print_path",
    "which command type": "builtins.look_up",
    "read unset export declare typeset local readonly set shift exit return": "builtins.variables",
    "test [ [[": "builtins.test",
    "mktemp": "builtins.mktemp",
    "kill": "builtins.kill",
    "grep egrep fgrep rg ag ack": "filters.grep",
    "ls": "filters.ls",
    "base64": "filters.base64",
    "sed gsed": "editors.sed",
    "awk gawk mawk nawk": "editors.awk",
    "patch": "editors.patch",
    "apply_patch applypatch": "editors.apply_patch",
    "git": "git.git",
    "find": "find.find",
    "fd fdfind": "find.fd",
    "xargs parallel": "xargs.xargs",
    "cp mv ln install rsync scp": "copies.copy",
    "dd": "copies.dd",
    "tar bsdtar gtar": "archives.tar",
    "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd": "archives.compress",
    "zip": "archives.zip_files",
    "unzip": "archives.unzip",
    "sh bash zsh dash ksh ash fish": "shells.shell",
    "source .": "shells.source",
    "eval trap alias": "shells.evaluate",
    "env": "shells.env",
    "python pypy": "interpreters.python",
    "node nodejs perl ruby php": "interpreters.interpreter",
    "curl": "network.curl",
    "wget": "network.wget",
    "http https xh": "network.httpie",
    "cl context-lifecycle context_lifecycle": "own.cl",
}
_CLIENTS = {
    *("claude", "claude-code", "codex", "aider", "aider-chat", "gemini", "gemini-cli", "opencode"),
    *("opencode-ai", "cursor-agent", "copilot", "qwen", "qwen-code", "amp", "crush", "openhands"),
    *("cline", "droid", "kiro-cli"),
}
_INSTALLED_AS = {
    **dict.fromkeys(("/@anthropic-ai/claude-code", "/share/claude/versions/"), "claude"),
    **dict.fromkeys(("/context_lifecycle.", "/context_lifecycle/__main__.py"), "cl"),
    "/@openai/codex": "codex",
    "/@google/gemini-cli": "gemini",
    "/aider.main": "aider",
}
_SHELLS = ("sh", "bash", "zsh", "dash")


def dispatch(call: Call) -> str:
    """Record what the call does. Returns what it prints."""
    shell = call.shell
    position = len(shell.programs)
    _describe(call)
    if call.hazards or not call.wraps:
        program = Program(
            argv=tuple(map(without_origins, (call.name, *call.args))),
            runs_tests=call.runs_tests,
            hazards=tuple(call.hazards),
            wrappers=shell.wrappers,
            changed_variables=call.changed_variables,
            reverts=tuple(call.reverts),
        )
        shell.programs.insert(position, program)
    return call.output


def agent_at(call: Call, word: str) -> str:
    """`cl` or a client, if the path or module name is one of theirs by another spelling."""
    path = os.path.normpath(call.path(word))
    for spelling in (word, real(call.shell.disk.copies.get(path, path))):
        name = spelling.rpartition("/")[2]
        if name in _CLIENTS or name in ("cl", "context-lifecycle"):
            return name
        for mark, name in _INSTALLED_AS.items():
            if mark in f"/{spelling}":
                return name
    return ""


def _describe(call: Call) -> None:
    word = call.argv[0]
    if word.startswith(DOWNLOADED):
        call.hazards.append("run-download")
    if "/" in word or "." in word:
        call.name = agent_at(call, word) or call.name
    name = "mkfs" if call.name.startswith(("mkfs.", "newfs")) else call.name
    if "/" in word and os.path.normpath(call.path(word)) in call.shell.disk.texts:
        _handle("shells.new_script", call)
    elif call.args in (["--version"], ["--help"]) and name != "cl" and UNKNOWN not in word:
        return
    elif name in _CLIENTS:
        if not call.shell.may_start_client and call.args not in (["-h"], ["-v"], ["-V"]):
            asks_for_help = call.args[1:] == ["--help"] and not call.args[0].startswith("-")
            call.hazards += [] if asks_for_help else ["start-client"]
            call.unknown()
    elif handler := find_row(HANDLERS, name):
        _handle(str(handler), call)
    else:
        row = find_row(COMMON, name)
        if row is None:
            from context_lifecycle.shell.programs.development import DEVELOPMENT

            row = find_row(DEVELOPMENT, name)
        if row is None:
            _unlisted(call)
        else:
            apply_row(call, row, call.args)


def _handle(handler: str, call: Call) -> None:
    module, _, function = f"{__package__}.{handler}".rpartition(".")
    __import__(module)
    getattr(sys.modules[module], function)(call)


def _unlisted(call: Call) -> None:
    if "/" in call.argv[0] and not call.argv[0].startswith(("/", UNKNOWN)):
        call.touch("read", call.argv[0], manner="load")
    args = call.args
    for index, arg in enumerate(args[:-1]):  # the usual ways to hand a wrapper its command
        starts_shell = arg.rpartition("/")[2] in _SHELLS and args[index + 1] in ("-c", "-lc")
        if starts_shell or (arg == "--" and args[index + 1][:1].isalpha()):
            call.run(args[index + (arg == "--") :])
            args, call.wraps = args[:index], False
            break
    guess_from_arguments(call, args)

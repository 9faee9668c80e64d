"""The way into the sandbox: the kernel's back end, the proof that it holds, and the shim."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from context_lifecycle.config.paths import UserPaths
from context_lifecycle.errors import Refused
from context_lifecycle.io.files import (
    list_names,
    read_bytes,
    read_state,
    remove,
    write_atomic,
    write_state,
)
from context_lifecycle.sandbox import bubblewrap, seatbelt
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts
from context_lifecycle.text import one_line

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan, Shim

_SHIM = """\
#!/bin/sh
# Written by `cl run`: starts the agent's commands inside the lease's sandbox.
_cl_bash={bash} _cl_forget= _cl_flag= _cl_is_command= _cl_is_inside=
_cl_enter() {{ exec "$@"; }}
if {is_command}; then
  _cl_is_command=1 _cl_folder={folder}:
  case :$PATH in *":$_cl_folder"*) PATH=${{PATH%%"$_cl_folder"*}}${{PATH#*"$_cl_folder"}};; esac
  . {environment}
fi
{start}
"""
_BOTH_WRITES = 'echo x > "$0"; echo x > "$1"; echo ran'


class Kernel(Protocol):
    """The module `bubblewrap` or `seatbelt`."""

    NAME: str

    def rules(self, plan: Plan, *, has_network: bool, stand_ins: Mapping[str, str]) -> bytes: ...
    def entrance(self, rules_file: str, *, has_network: bool, is_tied: bool = False) -> str: ...
    def why_missing(self) -> Refused | None: ...
    def remedy(self) -> str: ...


class FenceBroken(Refused):
    """The sandbox starts, and does not keep to its plan."""


def kernel() -> Kernel:
    if sys.platform == "darwin":
        return seatbelt
    return bubblewrap


def wrapper(rules_file: str, has_network: bool = True, prelude: str = "") -> list[str]:
    """Words that run the words after them in a new sandbox, which is tied to its parent's life.

    `prelude` is shell text that runs first.
    """
    line = kernel().entrance(rules_file, has_network=has_network, is_tied=True)
    return ["/bin/sh", "-c", prelude + line, "sh"]


def why_unavailable() -> Refused | None:
    """Tries the sandbox on a scratch folder, and returns the reason if it does not hold."""
    if missing := kernel().why_missing():
        return missing
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.path.realpath(scratch)
        plan: Plan = {os.path.dirname(folder): "write", folder: "read"}
        rules = kernel().rules(plan, has_network=True, stand_ins={})
        write_atomic(f"{folder}/rules", rules, sync=False)
        return why_unproved(wrapper(f"{folder}/rules"), folder)


def why_unproved(words: Sequence[str], closed: str) -> Refused | None:
    """Tries a write in the folder `closed`, which must fail, and one in the temp folder."""
    name, refused = kernel().NAME, f"{closed}/proof"
    with tempfile.TemporaryDirectory() as scratch:
        allowed = f"{scratch}/proof"
        argv = [*words, "/bin/sh", "-c", _BOTH_WRITES, refused, allowed]
        tried = subprocess.run(argv, cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
        got_through, was_written = os.path.exists(refused), os.path.exists(allowed)
    remove(refused)
    if b"ran" not in tried.stdout:
        said = one_line(os.fsdecode(tried.stderr), 300) or f"exit code {tried.returncode}"
        return Refused(f"{name} cannot make a sandbox here: {said}", kernel().remedy())
    if was_written and not got_through:
        return None
    wrong = "A write out of scope got through" if got_through else "A write in scope failed"
    return FenceBroken(f"{wrong} in {name}.", f"do not rely on the sandbox until {name} is mended.")


def extended(env: Mapping[str, str], additions: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that `additions` names, each with that text after what it had."""
    return {name: f"{env.get(name, '')} {text}".strip() for name, text in additions.items()}


def environment_script(withheld: Sequence[str], variables: Mapping[str, str]) -> str:
    """Returns shell text that takes the secrets out of the environment and adds `variables`."""
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    odd = [word for name in withheld if not _unsetting([name]) for word in ("-u", name)]
    through = f'set -- {shlex.join(["env", *odd])} "$@"\n' * bool(odd)
    return f"{_unsetting(withheld)}\n{''.join(exports)}{through}"


def _unsetting(names: Sequence[str]) -> str:
    """Leaves out what is no name to a shell, such as `npm_config_//host/:_authToken`."""
    known = [name for name in names if name.isascii() and name.isidentifier()]
    return f"unset {' '.join(known)};" if known else ""


def put_environment(
    files: FenceFiles, withheld: Sequence[str], additions: Mapping[str, str]
) -> dict[str, str]:
    """Writes what the shim does for a command, and returns the variables that it sets.

    It repeats the `unset` at the start of the command's text, after the shell has read its rc file.
    """
    inner = extended({k: v for k, v in os.environ.items() if k not in withheld}, additions)
    script = (
        f"_cl_forget={shlex.quote(_unsetting(withheld))}\n"
        f"_cl_enter() {{\n{environment_script(withheld, inner)}"
        f'[ -n "$_cl_is_inside" ] && exec "$@"\n. {shlex.quote(files.entrance)}\n}}\n'
    )
    write_atomic(files.environment, script, sync=False)
    return inner


def shim_path(files: FenceFiles) -> str:
    """Returns a link to the shim: a checkout's path may hold what PATH or a client splits at."""
    name = f"{zlib.crc32(os.fsencode(files.shim)):08x}{zlib.adler32(os.fsencode(files.shim)):08x}"
    return f"{UserPaths(os.environ).shims}/{name}/{os.path.basename(files.shim)}"


def put_shim(files: FenceFiles, client: Shim) -> None:
    link = os.path.dirname(shim_path(files))
    words = {
        "bash": shutil.which("bash") or "/bin/bash",
        "folder": link,
        "environment": files.environment,
    }
    quoted = {name: shlex.quote(word) for name, word in words.items()}
    write_atomic(
        files.shim, _SHIM.format(is_command=client.is_command, start=client.start, **quoted)
    )
    os.chmod(files.shim, 0o700)
    os.makedirs(links := os.path.dirname(link), exist_ok=True)
    for other in (f"{links}/{name}" for name in list_names(links)):
        if other == link or not os.path.exists(other):
            remove(other)
    os.symlink(os.path.dirname(files.shim), link)


def put_rules(files: FenceFiles, rules: bytes, has_network: bool, *, is_new: bool) -> None:
    if is_new or read_bytes(files.rules) != rules:
        write_atomic(files.rules, rules, sync=False)
        let_go(files, has_network)


@contextlib.contextmanager
def held_open(files: FenceFiles, has_network: bool) -> Iterator[None]:
    """Keeps one sandbox open for a launch, since joining it costs less than making another.

    Without the network it also gives the commands one loopback. A command could read the holder's
    environment, so it has none. It ends when its input does, so it cannot outlive this process.
    """
    if kernel() is not bubblewrap:
        yield
        return
    pipe = subprocess.PIPE
    argv = [*wrapper(files.rules, has_network), "/bin/sh", "-c", "echo $$; read _"]
    with subprocess.Popen(
        argv, cwd="/", env={}, stdin=pipe, stdout=pipe, start_new_session=True
    ) as holder:
        assert holder.stdout
        pid = holder.stdout.readline().decode().strip()
        joining = bubblewrap.joining(pid, has_network=has_network)
        # Joining fails with a util-linux before 2.38, or where only bubblewrap may use namespaces.
        if pid and not why_unproved(["/bin/sh", "-c", joining, "sh"], files.folder):
            held = {"pid": pid, "mounts": held_mounts(pid), "has_network": has_network}
            write_state(files.held, held)
            write_atomic(files.entrance, joining, sync=False)
        try:
            yield
        finally:
            remove(files.held)
            let_go(files, has_network)


def let_go(files: FenceFiles, has_network: bool) -> None:
    """Gives each command from now on a sandbox of its own, made from the current plan.

    That is needed once the plan changes, or a mount is lost because its file was replaced.
    """
    held = read_state(files.held)
    if (
        held
        and not (has_network or held.get("has_network", True))
        and (mounts := held_mounts(held["pid"]))
    ):
        line = bubblewrap.joining_network(held["pid"], files.rules)
        write_state(files.held, held | {"mounts": mounts})
    else:
        line = kernel().entrance(files.rules, has_network=has_network)
        remove(files.held)
    write_atomic(files.entrance, line, sync=False)

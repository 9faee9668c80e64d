"""Keeping one sandbox open for a whole launch, since entering it costs less than making another.

It is only a short cut. Once the plan changes, or a mount is lost because its file was replaced
from outside, the entrance goes back to making a new sandbox for each command.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator

from context_lifecycle.io.files import read_bytes, remove, write_atomic, write_state
from context_lifecycle.sandbox import bubblewrap
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts


@contextlib.contextmanager
def held_open(files: FenceFiles) -> Iterator[None]:
    """The holder ends when its input does, so it cannot outlive this process."""
    argv = [*bubblewrap.wrapper(files.arguments), "--", "/bin/sh", "-c", "echo $$; read _"]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, cwd="/", stdin=pipe, stdout=pipe, start_new_session=True) as holder:
        assert holder.stdout
        pid = holder.stdout.readline().decode().strip()
        if pid and _leads_inside(entrance := _joining(pid), files):
            write_state(files.held, {"pid": pid, "mounts": held_mounts(pid)})
            write_atomic(files.entrance, entrance, sync=False)
        try:
            yield
        finally:
            let_go(files)


def let_go(files: FenceFiles) -> None:
    """From now on each command gets a sandbox of its own, made from the current plan."""
    program, plan = shlex.quote(bubblewrap.program()), shlex.quote(files.arguments)
    write_atomic(files.entrance, f'exec {program} --args 9 -- "$@" 9<{plan}\n', sync=False)
    remove(files.held)


def put_plan(files: FenceFiles, arguments: bytes, *, is_first: bool) -> None:
    if is_first or read_bytes(files.arguments) != arguments:
        write_atomic(files.arguments, arguments, sync=False)
        let_go(files)


def _joining(pid: str) -> str:
    """Whoever joins a user namespace has every capability in it, and root keeps them over exec."""
    nsenter, setpriv = (shlex.quote(shutil.which(name) or name) for name in ("nsenter", "setpriv"))
    join = f'{nsenter} --target {pid} --user --mount --preserve-credentials --wdns="$PWD"'
    drop = "" if os.getuid() else " --bounding-set=-all --inh-caps=-all"
    return f'exec {join} {setpriv} --no-new-privs{drop} -- "$@"\n'


def _leads_inside(entrance: str, files: FenceFiles) -> bool:
    """It does not with a util-linux before 2.38, or where only bubblewrap may use namespaces."""
    check = ["/bin/sh", "-c", '[ -r "$0" ] && [ ! -w "$0" ]', files.arguments]
    tried = subprocess.run(["/bin/sh", "-c", entrance, "sh", *check], capture_output=True)
    return not tried.returncode

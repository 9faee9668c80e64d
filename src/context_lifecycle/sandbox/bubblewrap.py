"""A plan as bubblewrap's arguments, and whether bubblewrap can run on this machine."""

from __future__ import annotations

import contextlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from context_lifecycle.errors import Refused
from context_lifecycle.io.files import read_bytes, remove, write_atomic, write_state
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts
from context_lifecycle.text import one_line

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan


MOST_ENTRIES = 2_900  # it takes 9,000 arguments
# No PID or network namespace: a background job outlives its call, and a local server answers.
_BASE = (
    *("--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/"),
    *("--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"),
)
_INSTALLERS = {
    "apt-get": "apt-get install bubblewrap",
    "dnf": "dnf install bubblewrap",
    "pacman": "pacman -S bubblewrap",
    "zypper": "zypper install bubblewrap",
    "apk": "apk add bubblewrap",
}
# A kernel setting, the value of it that stops user namespaces, and the remedy.
_SWITCHES = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        b"1",
        "give bwrap an AppArmor profile with `userns,` in it; on Ubuntu, `apparmor-profiles` has "
        "`bwrap-userns-restrict`.",
    ),
    ("kernel/unprivileged_userns_clone", b"0", "run `sysctl kernel.unprivileged_userns_clone=1`."),
    ("user/max_user_namespaces", b"0", "run `sysctl user.max_user_namespaces=15000`."),
)
_IN_A_CONTAINER = (
    "allow user namespaces. In Docker that takes `--security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined`."
)


def arguments(plan: Plan, variables: Mapping[str, str]) -> bytes:
    """As `--args` reads them."""
    words = list(_BASE)
    for path, access in plan.items():
        if access != "deny":
            words += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path, "--remount-ro", path]
        else:
            words += ["--ro-bind", os.devnull, path]  # a device cannot be opened on that mount
    for name, value in variables.items():
        words += ["--setenv", name, value]
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def bubblewrap_program() -> str:
    return os.path.abspath(found) if (found := shutil.which("bwrap")) else "bwrap"


def wrapper(arguments_file: str) -> list[str]:
    """Runs the words that follow it inside the plan."""
    script = 'plan=$1; shift; exec "$0" --args 9 "$@" 9<"$plan"'
    return ["/bin/sh", "-c", script, bubblewrap_program(), arguments_file]


def why_unavailable() -> Refused | None:
    if sys.platform != "linux":
        return Refused(
            f"The sandbox needs bubblewrap, which does not run on {platform.system()}.",
            "drop --sandbox, and turn on the client's own sandbox.",
        )
    if not shutil.which("bwrap"):
        known = (f"run `{line}`." for tool, line in _INSTALLERS.items() if shutil.which(tool))
        fix = next(known, "install your system's `bubblewrap` package.")
        return Refused("The sandbox needs bubblewrap, and `bwrap` is not on PATH.", fix)
    probe = [bubblewrap_program(), *_BASE, "/bin/sh", "-c", ":"]
    tried = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True)
    if not tried.returncode:
        return None
    said = one_line(tried.stderr.decode(errors="replace"), 300) or f"exit code {tried.returncode}"
    fixes = (fix for name, off, fix in _SWITCHES if read_bytes(f"/proc/sys/{name}", 1) == off)
    return Refused(f"bubblewrap cannot make a sandbox here: {said}", next(fixes, _IN_A_CONTAINER))


# Keeping one sandbox open for a whole launch, since entering it costs less than making another.
#
# It is only a short cut. Once the plan changes, or a mount is lost because its file was replaced
# from outside, the entrance goes back to making a new sandbox for each command.


@contextlib.contextmanager
def held_open(files: FenceFiles) -> Iterator[None]:
    """The holder ends when its input does, so it cannot outlive this process."""
    argv = [*wrapper(files.arguments), "--", "/bin/sh", "-c", "echo $$; read _"]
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
    program, plan = shlex.quote(bubblewrap_program()), shlex.quote(files.arguments)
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

"""A plan as arguments for bubblewrap, the sandbox on Linux."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING

from context_lifecycle.errors import Refused
from context_lifecycle.io.files import read_bytes

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan

NAME = "bubblewrap"
MOST_ENTRIES = 2_900  # it takes 9,000 arguments
# There is no PID namespace, so a background job outlives its call.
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


def rules(plan: Plan, *, has_network: bool, stand_ins: Mapping[str, str]) -> bytes:
    """Returns the arguments, as `--args` reads them. The network is left to the entrance.

    `stand_ins` maps a hidden file to the one that shows in its place. Others cannot be opened.
    """
    if len(plan) > MOST_ENTRIES:
        raise Refused(
            f"This scope takes {len(plan):,} mounts, and a sandbox holds {MOST_ENTRIES:,}.",
            "name folders in --allow and --forbid, rather than globs that match scattered files.",
        )
    words, last = list(_BASE), []
    for path, access in plan.items():
        if access != "deny":
            words += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif os.path.isdir(path):
            words += ["--tmpfs", path]
            last += ["--remount-ro", path]  # once what is given back inside it has been mounted
        else:
            words += ["--ro-bind", stand_ins.get(path, os.devnull), path]
    return b"".join(os.fsencode(word) + b"\0" for word in (*words, *last))


def entrance(rules_file: str, *, has_network: bool, is_tied: bool = False) -> str:
    """Returns shell text that runs "$@" in a new sandbox. With no network it has a loopback."""
    options = " --unshare-net" * (not has_network) + " --die-with-parent" * is_tied
    return f"exec {_started(rules_file, options)}\n"


def _started(rules_file: str, options: str = "") -> str:
    return f'{shlex.quote(_found("bwrap"))} --args 9{options} -- "$@" 9<{shlex.quote(rules_file)}'


def joining(holder: str, *, has_network: bool) -> str:
    """Returns a line of shell that runs "$@" in the sandbox that the process `holder` keeps open.

    Whoever joins a user namespace has every capability in it, and root keeps them over exec.
    """
    join = f'{_nsenter(holder)} --mount{" --net" * (not has_network)} --wdns="$PWD"'
    drop = "" if os.getuid() else " --bounding-set=-all --inh-caps=-all"
    return f'exec {join} {shlex.quote(_found("setpriv"))} --no-new-privs{drop} -- "$@"\n'


def joining_network(holder: str, rules_file: str) -> str:
    """Returns a line of shell that runs "$@" in a new sandbox, on the holder's private loopback."""
    return f"exec {_nsenter(holder)} --net {_started(rules_file)}\n"


def _nsenter(holder: str) -> str:
    return f"{shlex.quote(_found('nsenter'))} --target {holder} --user --preserve-credentials"


def overlaid(folders: Mapping[str, bool], *, has_network: bool) -> list[str]:
    """Words that run a command with these folders writable. Where true, the writes are dropped."""
    words = [_found("bwrap"), *_BASE, "--die-with-parent", *["--unshare-net"] * (not has_network)]
    for path in sorted(folders):
        overlay = ["--overlay-src", path, "--tmp-overlay", path]
        words += overlay if folders[path] else ["--bind", path, path]
    return [*words, "--"]


def _found(program: str) -> str:
    return os.path.abspath(found) if (found := shutil.which(program)) else program


def why_missing() -> Refused | None:
    if shutil.which("bwrap"):
        return None
    known = (f"run `{line}`." for tool, line in _INSTALLERS.items() if shutil.which(tool))
    fix = next(known, "install your system's `bubblewrap` package.")
    return Refused("The sandbox needs bubblewrap, and `bwrap` is not on PATH.", fix)


def remedy() -> str:
    """Returns what to do when bubblewrap is there and cannot start."""
    fixes = (fix for name, off, fix in _SWITCHES if read_bytes(f"/proc/sys/{name}", 1) == off)
    return next(fixes, _IN_A_CONTAINER)

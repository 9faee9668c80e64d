"""The dangerous-command guard."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.facts import ELSEWHERE
from context_lifecycle.guard.safety.entries import (
    checkout_holding,
    is_glob,
    loosely,
    name_matches,
    quote,
    show,
)
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.action import Effect, Program
    from context_lifecycle.guard.facts import Facts, Places

# In lower case, since paths are compared `loosely`.
_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/system")
_TOP_FOLDERS = (
    *_SYSTEM,
    *("/dev", "/home", "/opt", "/root", "/srv", "/sys", "/var"),
    *("/users", "/applications", "/library", "/volumes", "/private", "/opt/homebrew"),
)
_VITAL = ("/etc/passwd", "/etc/shadow", "/etc/sudoers", "/etc/fstab", "/proc/sysrq-trigger")
_DISKS = ("sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "dm-", "md", "mem")
_GIT_CORE = ("", "/objects", "/refs", "/refs/heads", "/head", "/objects/pack")
_SOURCE_SUFFIXES = (".py", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".cpp", ".rb", ".md", ".tf")
_SOURCE_FOLDERS = ("src", "lib", "app", "test", "tests", "docs", "pkg", "cmd", "internal")
GENERATED = ("node_modules", "dist", "build", "target", "out", "venv", "vendor", "tmp", "site")
# Outside the checkout only these may go: caches, a build's output, and files that programs drop.
_CACHES = (
    *("cache", "caches", ".*cache", "__pycache__", "node_modules", ".venv", "virtualenvs", ".tox"),
    *(".nox", ".next", ".nuxt", ".turbo", ".svelte-kit", ".npm", ".pnpm-store", "deriveddata"),
)
_PACKAGE_STORES = (
    *("/pnpm/store/", "/.m2/repository/", "/.cargo/registry/", "/.cargo/git/", "/pkg/mod/"),
    *("/.nuget/packages/", "/apt/lists/", "/.gradle/daemon/", "/.gradle/wrapper/"),
    "/.conda/pkgs/",
)
_OUTPUTS = (
    *("build", "_build", ".build", "cmake-build-*", "dist", "target", "out", "obj", "debug", "tmp"),
    *("_site", "venv", "coverage", "htmlcov", ".gradle", ".terraform", ".dart_tool", "pods"),
)
_LITTER = (
    *(".pyc", ".o", ".egg-info", ".coverage", ".tmp", ".swp", ".orig", ".pid", ".ds_store"),
    *(".part", ".crdownload"),
)
_DATA_FOLDERS = ("/data", "/mnt", "/media", "/backup", "/backups", "/sdcard", "/var/www")


def _is_top_folder(path: str, places: Places) -> bool:
    path = loosely(path) or "/"
    parent = path.rpartition("/")[0]
    return (
        path in ("/", *_TOP_FOLDERS)
        or parent in ("/usr", "/home", "/users", "/volumes")
        or is_under(loosely(places.home), path)
    )


def _any_matches(names: Sequence[str], globs: Sequence[str]) -> bool:
    return any(name_matches(name, glob) for name in names for glob in globs)


def _can_be_made_again(effect: Effect, places: Places) -> bool:
    """Tells whether it is a cache or a build's output, by the names that are its own.

    The folders that it shares with the checkout or the home, such as `/tmp`, say nothing.
    """
    names = loosely(effect.target).split("/")
    others = (loosely(path).split("/") for path in (places.home, places.checkout))
    own = names[max(len(os.path.commonprefix([names, other])) for other in others) :]  # noqa: RUF071
    path = "/".join(["", *own, ""])
    if _any_matches(own, _CACHES) or any(store in path for store in _PACKAGE_STORES):
        return "/lib/node_modules/" not in path  # where npm installs programs
    # `~/build` may hold anything; `~/app/build` and `~/app/build/debug` are a project's output.
    folders = [name for name in own if not is_glob(name)][1:]
    is_log = names[-1].endswith(".log") and (len(own) > 1 or not effect.recursive)
    return is_log or names[-1].endswith(_LITTER) or _any_matches(folders[-2:], _OUTPUTS)


def _danger_of_delete(effect: Effect, places: Places) -> str:
    path = effect.target
    if effect.manner == "tidy":
        return ""
    if path.startswith(UNKNOWN):
        return "delete-unknown" if effect.recursive else ""
    emptied = (path.rpartition("/")[0] or "/") if effect.manner == "all" else path
    checkout = checkout_holding(path, places)
    if checkout and loosely(emptied) in [f"{loosely(checkout)}/.git{part}" for part in _GIT_CORE]:
        return "wipe-repository"
    system_file = not checkout and any(is_under(loosely(path), folder) for folder in _SYSTEM)
    is_spare = not checkout and (is_scratch(effect, places) or _can_be_made_again(effect, places))
    if not effect.recursive:
        is_setting = effect.manner == "glob" and path.startswith(f"{places.home}/.")
        sweeps = effect.manner in ("all", "glob") and not checkout and not is_setting
        return "delete-outside" if system_file or (sweeps and not is_spare) else ""
    if any(is_under(loosely(root), loosely(emptied)) for root in (places.checkout, places.anchor)):
        return "wipe-system" if _is_top_folder(emptied, places) else "wipe-repository"
    if _is_top_folder(emptied, places):
        return "wipe-system"
    holds_data = path in _DATA_FOLDERS or is_under(path, "/var/lib")
    if effect.manner == "move" or (effect.manner == "mirror" and not holds_data):
        return ""
    if emptied == checkout or emptied in places.temp_dirs:
        return "delete-outside"
    if not checkout:
        return "" if is_spare else "delete-outside"
    folders = path[len(checkout) + 1 :].split("/")
    if any(name in GENERATED or name.startswith((".", "__")) for name in folders):
        return ""
    holds_source = any(name.endswith(_SOURCE_SUFFIXES) for name in effect.inside or ())
    return "delete-source" if holds_source or folders[-1] in _SOURCE_FOLDERS else ""


def _danger_of_write(effect: Effect, places: Places) -> str:
    path = loosely(effect.target)
    if path.startswith("/dev/") and path[5:].startswith(_DISKS):
        return "write-device"
    if effect.recursive and effect.manner == "metadata" and effect.target != places.checkout:
        return "break-system" if _is_top_folder(path, places) else ""
    return "break-system" if path in _VITAL or is_under(path, "/boot") else ""


def _loses_only_own_work(program: Program, facts: Facts) -> bool:
    """Tells whether a snapshot holds all that is lost, or the session made that worktree.

    In a run's copy nobody else edits, so there it may put back any file, such as a lost test.
    """
    in_copy = facts.places.source and set(program.hazards) == {"git-discard"}
    own_trees = (*facts.own_worktrees, *([facts.places.checkout] if in_copy else ()))
    return bool(program.reverts) and all(
        path in facts.own_changes or any(is_under(path, tree) for tree in own_trees)
        for path in program.reverts
    )


def danger_findings(facts: Facts, *, lift_high: bool) -> Iterator[Finding]:
    action, places = facts.action, facts.places
    found: dict[str, str] = {}
    commands: dict[str, Sequence[str]] = {}
    machines = (
        (action.effects, places, ""),
        (action.remote_effects, ELSEWHERE, " on the other system"),
    )
    for effects, layout, where in machines:
        for effect in (one for one in effects if one.kind in ("write", "delete")):
            judge = _danger_of_write if effect.kind == "write" else _danger_of_delete
            if (rule := judge(effect, layout)) and rule not in found:
                found[rule] = f"This command, at {show(effect.target, layout)}{where},"
    for checkout in facts.unsaved_checkouts:
        if checkout not in facts.own_worktrees:
            found["delete-unsaved-checkout"] = f"This command, at {show(checkout, places)},"
    for program in action.programs:
        for rule in () if _loses_only_own_work(program, facts) else program.hazards:
            if rule not in found:
                found[rule], commands[rule] = quote(" ".join(program.argv)), program.argv
    if not found:
        return
    from context_lifecycle.guard.catalogue import DANGERS, OTHER_FIXES

    for rule, (level, does, fix) in DANGERS.items():
        if rule in found and not (lift_high and level == "high"):
            problem = f"{found[rule]} {does}."
            others = (OTHER_FIXES.get((rule, word)) for word in commands.get(rule, ()))
            fix = next(filter(None, others), fix)
            yield Finding(rule=rule, problem=problem, fix=fix, blocks=level != "warn")

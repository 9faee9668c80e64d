"""The dangerous-command guard."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import checkout_holding, is_under
from context_lifecycle.guard.safety.quoting import quote, show
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.guard.action import Action, Effect
    from context_lifecycle.guard.places import Places

_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/System", "/private/etc")
_TOP_FOLDERS = (*_SYSTEM, "/dev", "/home", "/opt", "/root", "/srv", "/sys", "/var", "/Users")
_VITAL = ("/etc/passwd", "/etc/shadow", "/etc/sudoers", "/etc/fstab", "/proc/sysrq-trigger")
_DISKS = ("sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "dm-", "md", "mem")
_GIT_CORE = ("", "/objects", "/refs", "/refs/heads", "/HEAD", "/objects/pack")
_SOURCE_SUFFIXES = (".py", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".cpp", ".rb", ".md", ".tf")
_SOURCE_FOLDERS = ("src", "lib", "app", "test", "tests", "docs", "pkg", "cmd", "internal")
_GENERATED = ("node_modules", "dist", "build", "target", "out", "venv", "vendor", "tmp", "site")


def _is_top_folder(path: str, places: Places) -> bool:
    parent = path.rpartition("/")[0]
    return (
        path in ("/", *_TOP_FOLDERS)
        or parent in ("/usr", "/home", "/Users")
        or is_under(places.home, path)
    )


def _danger_of_delete(effect: Effect, places: Places) -> str:
    path = effect.target
    if path.startswith(UNKNOWN):
        return "delete-unknown" if effect.recursive else ""
    emptied = (path.rpartition("/")[0] or "/") if effect.manner == "all" else path
    checkout = checkout_holding(path, places)
    if checkout and emptied in [f"{checkout}/.git{part}" for part in _GIT_CORE]:
        return "wipe-repository"
    system_file = not checkout and any(is_under(path, folder) for folder in _SYSTEM)
    if not effect.recursive:
        everything = effect.manner == "all" and not checkout and not is_scratch(effect, places)
        return "delete-outside" if system_file or everything else ""
    if is_under(places.checkout, emptied) or is_under(places.anchor, emptied):
        return "wipe-system" if _is_top_folder(emptied, places) else "wipe-repository"
    if _is_top_folder(emptied, places):
        return "wipe-system"
    if effect.manner == "move":
        return ""
    if emptied == checkout or emptied in places.temp_dirs:
        return "delete-outside"
    if not checkout:
        return "" if is_scratch(effect, places) else "delete-outside"
    folders = path[len(checkout) + 1 :].split("/")
    if any(name in _GENERATED or name.startswith((".", "__")) for name in folders):
        return ""
    holds_source = any(name.endswith(_SOURCE_SUFFIXES) for name in effect.inside or ())
    return "delete-source" if holds_source or folders[-1] in _SOURCE_FOLDERS else ""


def _danger_of_write(effect: Effect, places: Places) -> str:
    path = effect.target
    if path.startswith("/dev/") and path[5:].startswith(_DISKS):
        return "write-device"
    if effect.recursive and effect.manner == "metadata" and path != places.checkout:
        return "break-system" if _is_top_folder(path, places) else ""
    return "break-system" if path in _VITAL or is_under(path, "/boot") else ""


def danger_findings(action: Action, places: Places, *, lift_high: bool) -> Iterator[Finding]:
    found: dict[str, str] = {}
    for effect in action.effects:
        if effect.kind in ("write", "delete"):
            judge = _danger_of_write if effect.kind == "write" else _danger_of_delete
            if (rule := judge(effect, places)) and rule not in found:
                found[rule] = f"This command, at {show(effect.target, places)},"
    for program in action.programs:
        for rule in program.hazards:
            if rule not in found:
                found[rule] = quote(" ".join(program.argv))
    if not found:
        return
    from context_lifecycle.guard.safety.rule_ids import DANGERS

    for rule, (level, does, fix) in DANGERS.items():
        if rule in found and not (lift_high and level == "high"):
            problem = f"{found[rule]} {does}."
            yield Finding(rule=rule, problem=problem, fix=fix, blocks=level != "warn")

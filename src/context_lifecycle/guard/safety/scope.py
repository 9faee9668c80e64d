"""Where a lease lets an agent read and write, whatever the tool."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN, Effect
from context_lifecycle.guard.safety.entries import (
    VERBS,
    Entries,
    checkout_holding,
    entry_paths,
    is_glob,
    known_folder,
    quote,
    show,
)
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import is_own_document
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.facts import Places, Scope

_SINKS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_SINK_FOLDERS = ("/dev/fd/", "/dev/tty", "/dev/pts/", "/proc/self/fd/", "/dev/shm/")
_MAC_TEMP = ("/var/folders/", "/private/var/folders/")
_BUILD_FOLDERS = ("/build", "/bin", "/dist", "/out", "/target")
_ASK = "If the task needs it, record that with `cl checkpoint --blocker` and tell the user."


def is_scratch(effect: Effect, places: Places) -> bool:
    """Tells whether it is a temp folder or a sink. A repository or a home under temp is not."""
    path = effect.target
    kept = [places.checkout, places.anchor, places.source, *places.other_checkouts]
    if any(is_under(path, folder) for folder in kept):
        return False
    temp = max((t for t in places.temp_dirs if is_under(path, t)), key=len, default="")
    if not temp:
        return path in _SINKS or path.startswith((*_SINK_FOLDERS, *_MAC_TEMP))
    if effect.climbed and is_under(places.checkout, temp):
        return False  # `../other` is a neighbour of the checkout, wherever that lies
    return not is_under(path, places.home) or is_under(temp, places.home)


def is_always_open(effect: Effect, places: Places) -> bool:
    path = effect.target
    if is_under(path, places.memory_store) or is_own_document(path, places):
        return True
    folders = [f for f in places.host_scratch if path.startswith(f.partition("*")[0])]
    return bool(folders and Entries(folders, places).covering(path))


class _Bounds:
    """One scope's rules."""

    def __init__(self, scope: Scope, places: Places, ignored: Sequence[str], builds: bool) -> None:
        self.scope, self.places, self.ignored = scope, places, ignored
        self.builds = builds  # the call runs a build, and so may make a folder for it
        self.allowed = Entries(scope.allowed_paths, places, scope.root)
        self.forbidden = Entries(scope.forbidden_paths, places, scope.root, denies=True)
        self.readable = Entries((*scope.allowed_paths, *scope.readable_paths), places, scope.root)

    def judge(self, effect: Effect) -> Finding | None:
        if effect.kind == "state":
            return self._read_only(effect)
        if effect.kind not in VERBS or is_always_open(effect, self.places):
            return None
        forbidden = self._forbidden(effect) if self.scope.forbidden_paths else None
        if forbidden and forbidden.blocks:
            return forbidden
        if effect.kind in ("read", "search"):
            return self._unreadable(effect) or forbidden
        return self._read_only(effect) or self._not_allowed(effect) or forbidden

    def _does(self, effect: Effect) -> str:
        return f"This {VERBS[effect.kind]} {show(effect.target, self.places)}"

    def _is_scratch(self, effect: Effect) -> bool:
        return is_scratch(effect, self.places) and not is_under(effect.target, self.scope.root)

    def _forbidden(self, effect: Effect) -> Finding | None:
        covering = self.forbidden.covering
        entry = covering(effect.target) or (effect.named and covering(effect.named))
        if entry and effect.swept_from and not covering(effect.swept_from):
            return self._crossing(entry)
        if entry:
            problem = f"{self._does(effect)}, and this lease forbids {quote(entry)}."
            return Finding(rule="forbidden-path", problem=problem, fix=f"Work without it. {_ASK}")
        if not effect.recursive:
            return None
        entry = next(filter(None, map(covering, effect.inside or ())), "")
        if not entry and (effect.inside is None or effect.inside_is_cut):
            entry = self.forbidden.below(effect.target, surely=True)
        if not entry:
            return None
        if effect.kind == "search":
            return self._crossing(entry)
        problem = f"{self._does(effect)}, which holds the forbidden {quote(entry)}."
        return Finding(
            rule="forbidden-path", problem=problem, fix="Name only what lies outside it."
        )

    def _crossing(self, entry: str) -> Finding:
        return Finding(
            rule="search-crosses-forbidden",
            problem=f"This search may reach into {quote(entry)}, which this lease forbids.",
            fix="Ignore what it finds there, and narrow the next search.",
            blocks=False,
        )

    def _read_only(self, effect: Effect) -> Finding | None:
        if self.scope.mutation_policy != "read_only" or self._is_scratch(effect):
            return None
        if effect.manner == "routine" and (effect.is_new or effect.target in self.ignored):
            return None  # a build's output, which replaces nothing of the work
        if self.builds and effect.is_new and effect.target.endswith(_BUILD_FOLDERS):
            return None
        does = "This changes the repository or its environment"
        return Finding(
            rule="read-only",
            problem=f"{self._does(effect) if effect.kind in VERBS else does}, "
            "and this lease is read-only.",
            fix="Inspect, run tests, keep scratch files in the temp folder, "
            "and report what should change with `cl checkpoint`.",
        )

    def _outside(self, effect: Effect, entries: Entries) -> bool:
        if effect.manner == "link" and entries.below(effect.target, surely=True):
            return True  # the entry would then stand for wherever the link leads
        if entries.covering(effect.target) or self._is_scratch(effect):
            return False
        if UNKNOWN in effect.target:  # left to the check afterwards, if it may well be inside
            folder = known_folder(effect.target)
            return bool(folder) and (folder == self.places.checkout or not entries.below(folder))
        if effect.inside and not effect.inside_is_cut and effect.kind != "delete":
            return not all(map(entries.covering, effect.inside))
        if effect.manner == "metadata" and effect.inside == ():  # a folder on the way there
            return not entries.below(effect.target)
        return True

    def _not_allowed(self, effect: Effect) -> Finding | None:
        if self.scope.sandbox and effect.target in self.ignored:
            return None  # the fence leaves ignored folders open, for builds and environments
        if not self.scope.allowed_paths or not self._outside(effect, self.allowed):
            return None
        return Finding(
            rule="outside-allowed-paths",
            problem=f"{self._does(effect)}, outside the paths that this lease may change.",
            fix=f"Keep changes within {_listed(self.scope.allowed_paths)}. {_ASK}",
        )

    def _unreadable(self, effect: Effect) -> Finding | None:
        scope = self.scope
        if not (scope.restrict_reads and scope.allowed_paths):
            return None
        context = f"{checkout_holding(effect.target, self.places) or self.places.anchor}/.context"
        if is_under(effect.target, context) or effect.target.startswith("/dev/"):
            return None
        if not self._outside(effect, self.readable):
            return None
        return Finding(
            rule="outside-readable-paths",
            problem=f"{self._does(effect)}, outside the paths that this lease may read.",
            fix=f"Look within {_listed((*scope.allowed_paths, *scope.readable_paths))}. {_ASK}",
        )


def _listed(entries: Sequence[str]) -> str:
    return ", ".join(map(quote, entries[:8])) + (" and others" if entries[8:] else "")


def scope_findings(
    effects: Sequence[Effect], scopes: Sequence[Scope], places: Places, ignored: Sequence[str] = ()
) -> Iterator[Finding]:
    """`ignored` are those of the effects' targets that Git ignores, where that matters."""
    builds = any(effect.manner == "routine" for effect in effects)
    for scope in scopes:
        if scope.allowed_paths or scope.forbidden_paths or scope.mutation_policy == "read_only":
            yield from filter(None, map(_Bounds(scope, places, ignored, builds).judge, effects))


def open_folders(scopes: Sequence[Scope], places: Places) -> list[str]:
    """Returns the allowed paths below which no change can be out of scope."""
    entries = ((entry, scope.root) for scope in scopes for entry in scope.allowed_paths)
    paths = (path for entry, root in entries for path in entry_paths(entry, places, root))
    forbidden = [Entries(one.forbidden_paths, places, one.root, denies=True) for one in scopes]
    return [
        path
        for path in paths
        if not (is_glob(path) or any(one.below(path) for one in forbidden))
        and not change_is_out_of_scope(path, scopes, places)
    ]


def change_is_out_of_scope(path: str, scopes: Sequence[Scope], places: Places) -> bool:
    """Tells whether a write to the path, absolute or relative to the checkout, would be refused."""
    target = path if path.startswith("/") else f"{places.checkout}/{path}"
    effect = Effect(kind="write", target=target.rstrip("/"))
    return any(finding.blocks for finding in scope_findings((effect,), scopes, places))

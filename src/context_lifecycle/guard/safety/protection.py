"""What an agent may read but not change: its bounds, and the checkout that a run has copied."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import VERBS, checkout_holding, loosely, quote, show
from context_lifecycle.guard.safety.scope import is_always_open, is_scratch
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import is_own_document
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.action import Effect
    from context_lifecycle.guard.facts import Places

# These tell `cl` which session it is in. The hosts' own are in `Places`.
SESSION_VARIABLES = ("CL_ANCHOR", "CL_SESSION_ID", "CL_BRIEF_FILE")
_CONFIGS = ("/.context/config.yaml", "/.context/config.yml")
_STATE = (
    "/.context/tmp",
    "/.context/sessions",
    "/.context/archived",
    "/.context/pruned",
    "/.git/cl",
)


class _Protected:
    def __init__(self, places: Places) -> None:
        self.places = places
        settings = [f"/{name}" for name in places.host_settings]
        roots = {places.anchor, places.checkout, *places.other_checkouts}
        paths = [root + name for root in roots for name in (*_CONFIGS, *_STATE, *settings)]
        paths += [places.user_state_dir, *places.own_program, *places.host_files]
        if places.memory_store:
            paths += [f"{places.memory_store}/ledger.jsonl", f"{places.memory_store}/logs"]
        self.folders = tuple(f"{loosely(path)}/" for path in paths if path)
        # These bind in any folder of a checkout, once a client is started there.
        self.nested = [f"{name.lower()}/" for name in (*_CONFIGS, *settings)]
        self.holders = tuple(
            name[:-1].rpartition("/")[0] + "/" for name in self.nested if name.count("/") > 2
        )

    def holds(self, path: str) -> bool:
        loose = f"{loosely(path)}/"
        if loose.startswith(self.folders):
            return not is_own_document(path, self.places)
        if "/site-packages/context_lifecycle/" in loose:
            return True
        is_nested = any(name in loose for name in self.nested)
        return is_nested and bool(checkout_holding(path, self.places))

    def reached_by(self, effect: Effect) -> str:
        for path in filter(None, (effect.target, effect.named)):
            makes_folder = effect.manner == "metadata" and effect.inside == ()
            if makes_folder and is_own_document(f"{path}/any.yaml", self.places):
                continue
            if self.holds(path):
                return path
            parent = loosely(path).rstrip("/") + "/"
            if effect.kind == "delete" and any(f.startswith(parent) for f in self.folders):
                return path
            if parent.endswith(self.holders) and not makes_folder:
                replaced = effect.kind == "write" and effect.inside is None
                if replaced and not is_scratch(effect, self.places):
                    return path
        # A nested config goes with its folder, as a fixture's would.
        reached = effect.inside or () if effect.kind == "write" and not effect.manner else ()
        return next((p for p in reached if self.holds(p) and is_under(p, effect.target)), "")


def _changes_source(effect: Effect, places: Places) -> bool:
    """Tells whether it changes the person's checkout, of which this session has a copy."""
    path = effect.target
    return (
        effect.kind in ("write", "delete", "state")
        and is_under(loosely(path), loosely(places.source))
        and not (checkout_holding(path, places) or is_always_open(effect, places))
    )


def protection_findings(effects: Sequence[Effect], places: Places) -> Iterator[Finding]:
    for effect in effects if places.source else ():
        if _changes_source(effect, places):
            yield Finding(
                rule="outside-working-copy",
                problem=f"This changes {show(effect.target, places)}, in the user's own checkout.",
                fix=f"Make the change in this run's copy, {quote(places.checkout)}.",
            )
    changes = [e for e in effects if e.kind in ("write", "delete") and e.manner != "tidy"]
    if not changes:
        return
    protected = _Protected(places)
    for effect in changes:
        if path := protected.reached_by(effect):
            yield Finding(
                rule="protected-file",
                problem=f"This {VERBS[effect.kind]} {show(path, places)}, where this session's "
                "bounds, records or hooks are kept.",
                fix="You may read it. Save progress with `cl checkpoint`, "
                "and ask the user for any other change.",
            )

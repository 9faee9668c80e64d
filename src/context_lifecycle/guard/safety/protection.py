"""The files that hold an agent's bounds, which it may read but not change."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import checkout_holding, is_under
from context_lifecycle.guard.safety.quoting import VERBS, show
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import is_own_document

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.action import Effect
    from context_lifecycle.guard.places import Places

# These tell `cl` which session it is in, and that an agent is running it.
SESSION_VARIABLES = {
    *("CL_ANCHOR", "CL_SESSION_ID", "CL_BRIEF_FILE", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"),
    *("CLAUDE_PID", "CODEX_SESSION_ID", "CODEX_THREAD_ID"),
}
_MANAGED = ("/etc/claude-code", "/etc/codex", "/Library/Application Support/ClaudeCode")
_CONFIGS = ("/.context/config.yaml", "/.context/config.yml")
_SETTINGS = (
    "/.claude/settings.json",
    "/.claude/settings.local.json",
    "/.codex/hooks.json",
    "/.codex/config.toml",
)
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
        roots = {places.anchor, places.checkout, *places.other_checkouts}
        paths = [root + name for root in roots for name in (*_CONFIGS, *_STATE, *_SETTINGS)]
        paths += [places.home + name for name in _SETTINGS if places.home]
        paths += [places.user_state_dir, *places.own_program, *_MANAGED]
        if places.memory_store:
            paths += [f"{places.memory_store}/ledger.jsonl", f"{places.memory_store}/logs"]
        # Compared in lower case, for the file systems that ignore it.
        self.folders = tuple(path.lower() + "/" for path in paths if path)

    def holds(self, path: str) -> bool:
        lower = path.lower()
        if (lower + "/").startswith(self.folders):
            return not is_own_document(path, self.places)
        if "/site-packages/context_lifecycle/" in lower + "/":
            return True
        folder, _, name = lower.rpartition("/")
        settings = folder.endswith("/.claude") and name.startswith("settings")
        if lower.endswith((*_CONFIGS, *_SETTINGS)) or (settings and name.endswith(".json")):
            return bool(checkout_holding(path, self.places)) or folder[:-8] == self.places.home
        return False

    def reached_by(self, effect: Effect) -> str:
        for path in filter(None, (effect.target, effect.named)):
            makes_folder = effect.manner == "metadata" and effect.inside == ()
            if makes_folder and is_own_document(f"{path}/any.yaml", self.places):
                continue
            if self.holds(path):
                return path
            parent = path.lower().rstrip("/") + "/"
            if effect.kind == "delete" and any(f.startswith(parent) for f in self.folders):
                return path
            if parent.endswith(("/.context/", "/.claude/", "/.codex/")) and not makes_folder:
                replaced = effect.kind == "write" and effect.inside is None
                if replaced and not is_scratch(effect, self.places):
                    return path
        # A nested config goes with its folder, as a fixture's would.
        reached = effect.inside or () if effect.kind == "write" and not effect.manner else ()
        return next((p for p in reached if self.holds(p) and is_under(p, effect.target)), "")


def protection_findings(effects: Sequence[Effect], places: Places) -> Iterator[Finding]:
    changes = [effect for effect in effects if effect.kind in ("write", "delete")]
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

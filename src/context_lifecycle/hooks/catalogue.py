"""Every rule of the lease, for the manual. The guards list theirs in `guards/catalogue.py`."""

from __future__ import annotations

RULES = {
    "lease-expired": "Blocks work once `max_minutes` or `expires_at` has passed.",
    "calls-spent": "Blocks work once `max_tool_calls` calls have run.",
    "tokens-spent": "Blocks work once `max_tokens` are used, subagents and cache reads included.",
    "context-full": "Blocks work while the context holds `max_context_tokens` or more.",
    "lease-revoked": "Blocks work after `cl lease revoke`, on this lease or an issuer's.",
    "lease-denials": "Blocks work after 20 denials, or 100 uncharged calls, in a row.",
    "lease-journal-lost": "Blocks work in a session whose journal is gone.",
    "lease-closed": "Blocks work in a closed session, and ends the turn.",
    "wrap-up-spent": "Leaves only `cl checkpoint` after 10 wrap-up calls past the lease's end.",
    "policy-broken": "Blocks work while the config, a handoff or the latest checkpoint is invalid.",
    "usage-unknown": "Blocks work under a token limit when the transcript cannot be read.",
    "subagents-spent": "Blocks a spawn past the limit, and every call of an agent started past it.",
    "worker-cannot-spawn": "Blocks a spawn by a subagent that runs as a configured worker.",
    "subagent-checkpoint": "Blocks a subagent's `cl checkpoint` unless it is lone and literal.",
    "capsule-required": "Blocks work without a well-formed capsule, under `require_capsule`.",
    "tool-not-allowed": "Blocks a tool that `allowed_tools` does not list.",
    "budget-low": "Warns once for each budget, at 80%.",
    "escalate": "Warns once at `escalation_required_after`.",
    "long-lived-session": "Risk flag. Set by hand, it warns on any tool.",
    "high-parallelism": "Risk flag. Set by hand, it blocks spawns.",
    "subagent-heavy": "Risk flag. Set by hand, it warns on spawns.",
    "checkpoint-stale": "Risk flag. Set by hand, it blocks work until the next checkpoint.",
    "reload-scope-too-large": "Risk flag. Set by hand, it warns on Read, Bash and Glob.",
    "edit-spread": "Conduct: warns once when edits pass `conduct.max_files` files.",
    "vague-delegation": "Conduct: warns on a spawn that names no file and no deliverable.",
    "repeated-failure": "Conduct: warns when a failing call is repeated with no edit between.",
    "unsaved-work": "At Stop: asks once for a checkpoint, under `checkpoint_on_stop: true`.",
}

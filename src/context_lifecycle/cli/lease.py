"""`cl lease`."""

from __future__ import annotations

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.guard import budgets
from context_lifecycle.lifecycle import leases
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.views.status import status_of

app = typer.Typer(help="Renew or revoke a session's lease.")


@app.command()
@with_lease
def renew(lease: LeaseRequest, session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Grant that much more from now. With no amounts, the original ones again."""
    current = current_session(session)
    was_held, was_active = current.policy.is_held, current.state == "active"
    leases.renew(current, lease)
    if was_held and (lease or not was_active):
        note(
            "The agent's own commands had widened the config or the lease: the earlier bounds stay."
        )
    elif was_held:
        note("The config and the lease now bind as they stand, wider than before.")
    left = budgets.describe_left(current.read().holders, current.now)
    outcome = f"Left: {left}." if left else "It has no limits."
    if current.ending:
        outcome = f"It still allows no work. {current.ending} Grant more of that too."
    report(status_of(current), f"Renewed {current.paths.session_id}. {outcome}", as_json)


@app.command()
def revoke(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """End a lease and its workers' now. Each can still checkpoint."""
    current = current_session(session)
    leases.revoke(current)
    text = f"Revoked {current.paths.session_id}. Only wrap-up is allowed from its next call."
    report(status_of(current), text, as_json)

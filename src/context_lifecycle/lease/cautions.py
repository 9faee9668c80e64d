"""What a person should hear as a session opens: terms that are valid, but may not be meant."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.changes import sharing
from context_lifecycle.guard.safety.entries import is_glob
from context_lifecycle.journal.session import Session
from context_lifecycle.store import trust
from context_lifecycle.store.anchor import nearest_anchor
from context_lifecycle.store.binding_documents import read_binding_documents


def cautions(session: Session) -> Iterator[str]:
    anchor, here = session.paths.anchor, os.getcwd()
    if os.environ.get("CL_ANCHOR") and (own := nearest_anchor(here)) not in (None, anchor):
        yield f"This session is in {anchor}, not in {own}. Is CL_ANCHOR left from earlier work?"
    yield from session.notices
    if warning := sharing.warning(session):
        yield warning
    yield from session.policy.cautions
    found = read_binding_documents(session.paths)
    command = found.handoff.validation_command.strip()
    if command and not trust.approver(anchor, command):
        yield "The task cannot be marked done until you approve its validation with `cl trust`."
    scope = session.policy.terms.scope
    root = scope.root or session.places(here).checkout
    configured = {path for worker in found.config.workers for path in worker.forbidden_paths}
    for entry in (*scope.allowed_paths, *scope.forbidden_paths):
        meant, taken = (os.path.join(base, os.path.expanduser(entry)) for base in (here, root))
        if is_glob(entry) or "{" in entry or entry in configured:
            continue
        is_missing = not os.path.exists(taken)
        if os.path.realpath(meant) != os.path.realpath(taken) and os.path.exists(meant):
            yield f"The path {entry} is taken from {root}, not from this directory."
        elif is_missing and entry in scope.forbidden_paths:
            yield f"The forbidden path {entry} names nothing in {root}. Is it spelt right?"

"""Making a session's text fit for a file that other machines read."""

from __future__ import annotations

from context_lifecycle.config.portable import Portable
from context_lifecycle.session.state import Session


def portable_for(session: Session) -> Portable:
    places = session.places()
    return Portable(places.checkout, places.anchor, *places.other_checkouts)

"""The locations that rules compare paths with."""

from __future__ import annotations

from context_lifecycle.record import Record


class Places(Record):
    """Absolute paths, with symlinks resolved."""

    anchor: str  # holds `.context/`
    checkout: str  # the checkout or worktree being worked in
    home: str = ""
    temp_dirs: tuple[str, ...] = ()
    other_checkouts: tuple[str, ...] = ()  # of the same repository: scope binds there too
    session_dir: str = ""  # this session's durable folder
    user_state_dir: str = ""  # approvals and the manifest registry
    memory_store: str = ""  # notes may be written here whatever the scope
    own_program: tuple[str, ...] = ()  # the `cl` script and the interpreter that runs it

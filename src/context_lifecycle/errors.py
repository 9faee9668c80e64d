"""Every failure that `cl` explains, and the exit code of each."""

from __future__ import annotations


class CLError(Exception):
    """A problem that the user can act on. It is shown with its fix and no traceback."""

    def __init__(self, problem: str = "", fix: str = "") -> None:
        super().__init__(f"{problem}\n  Fix: {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix


class UsageError(CLError):
    """The command's arguments make no sense."""


class InvalidFile(CLError):
    """A file exists but cannot be read as what it should be."""


class InvalidPayload(CLError):
    """A host sent the hook something that it cannot read."""


class LockTimeout(CLError):
    """Another process held a lock for too long."""


class Refused(CLError):
    """The request is well formed, but a rule forbids it."""


class AnchorMissing(CLError):
    """No anchor was named and none was found."""


class AmbiguousAnchor(CLError):
    """A name fits several anchors."""


class AnchorPrerequisitesMissing(CLError):
    """The anchor has no `.context/`."""


class DirtyAnchor(CLError):
    """A clean Git checkout was required."""


class SessionNotStarted(CLError):
    """No session was named and none was found."""


EXIT_LEASE_RAN_OUT = 124
EXIT_RUN_REFUSED = 125
_EXIT_CODES: dict[type[CLError], int] = {
    UsageError: 2,
    AmbiguousAnchor: 2,
    AnchorPrerequisitesMissing: 3,
    DirtyAnchor: 4,
}


def explained(error: CLError | OSError) -> str:
    """Words an error for a person. The system's own text has a number in it, and no fix."""
    import errno

    if isinstance(error, CLError) or not error.strerror:
        return str(error)
    problem = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    fix = "the disk is full, so make room. `cl status --all` shows what open runs take."
    return str(CLError(problem, fix if is_full else ""))


def exit_code(error: BaseException) -> int:
    return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)

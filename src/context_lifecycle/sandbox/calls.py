"""What the hook does for a sandboxed session, before a tool call and after it."""

from __future__ import annotations

import os
import sys

from context_lifecycle.errors import CLError
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.hosts.fence import access_to
from context_lifecycle.io.files import read_state
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts, stamp
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.hosts.fence import Plan
    from context_lifecycle.session.state import Session

# What the kernel's refusals look like in a program's output.
_SIGNS = ["read-only file system", "resource busy", "cross-device link"]
_SIGNS += ["operation not permitted"] * (sys.platform == "darwin")
_OFFLINE_SIGNS = ("network is unreachable", "could not resolve", "name resolution", "eai_again")
_LACKS = ("error", "not set", "missing", "required", "unbound")  # beside a variable's name
_ASK = "If the task needs more, record that with `cl checkpoint --blocker` and tell the user."


def keep_current(session: Session, cwd: str) -> dict[str, Any]:
    """Builds the plan again if it no longer fits the disk, or `cwd` is in a new worktree.

    Returns what the last build decided.
    """
    files = FenceFiles(session.paths.sandbox)
    held, built = read_state(files.held), read_state(files.plan)
    if held and built and held["mounts"] != held_mounts(held["pid"]):
        from context_lifecycle.sandbox.entrance import let_go

        let_go(files, built["has_network"])
    is_known = session.places(cwd).checkout in built.get("met", ())
    if not is_known or built["stamp"] != stamp(session, built["watched"], built["credentials"]):
        from context_lifecycle.sandbox.building import build

        build(session, cwd)
    elif os.environ.keys() - {*built["variables"]}:
        from context_lifecycle.sandbox.building import withhold_more

        withhold_more(session)
    else:
        return built
    return read_state(files.plan)


def fence_facts(
    session: Session, action: Action, cwd: str, ignored_outputs: Sequence[str]
) -> dict[str, Any]:
    """Gives the fields of `Facts` that the sandbox decides, and makes its plan current."""
    files = FenceFiles(session.paths.sandbox)
    client = read_state(files.client)
    if "shim" not in client or not _is_inside(client):
        return {"is_unfenced": True}
    built = read_state(files.plan)
    if action.kind == "shell" and client["shim"]:
        try:
            built = keep_current(session, cwd)
        except CLError as error:  # the last plan still binds
            session.notices.append(f"The sandbox was not brought up to date. {error}")
    open_outputs = (path for path in ignored_outputs if access_to(built["plan"], path) == "write")
    closed = _closed(action, built["plan"], built["checkouts"]) if action.kind == "file" else ()
    return {"ignored_outputs": tuple(open_outputs), "closed_paths": tuple(closed)}


def _is_inside(client: Mapping[str, Any]) -> bool:
    """Tells whether `cl run` started this client, and its commands still go through the shim."""
    variables, shim = dict(client["variables"]), client["shim"]
    if variables.pop("PATH", ""):  # a launcher may add to it, so long as no bash comes first
        shells = (f"{folder}/bash" for folder in os.environ.get("PATH", "").split(":"))
        if next(filter(os.path.exists, shells), "") != shim:
            return False
    is_as_started = all(os.environ.get(name) == value for name, value in variables.items())
    return is_as_started and (not shim or os.access(shim, os.X_OK))


def _closed(action: Action, plan: Plan, checkouts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A file tool runs in the client, outside the sandbox. In a checkout the scope binds it."""
    hidden = [path for path, access in plan.items() if access == "deny"]
    for effect in action.effects:
        path = effect.target
        if not os.path.isabs(path) or any(is_under(path, checkout) for checkout in checkouts):
            continue
        access = access_to(plan, path)
        if effect.kind == "search" and any(is_under(entry, path) for entry in hidden):
            access = "deny"
        if access == "deny" or (access == "read" and effect.kind in ("write", "delete")):
            yield path, access


def explain_refusal(session: Session, output: str) -> list[str]:
    """The kernel gives no reason, and a model that is given none tries to get round it."""
    text = output.lower()
    built = read_state(FenceFiles(session.paths.sandbox).plan)
    errors = [line for line in output.splitlines() if any(s in line.lower() for s in _LACKS)]
    missed = [name for name in built.get("withheld", ()) if any(name in line for line in errors)]
    is_offline = built.get("has_network") is False and any(sign in text for sign in _OFFLINE_SIGNS)
    if missed or is_offline:
        lack = f"withholds {missed[0]}" if missed else "has no network"
        problem, fix = f"This lease's sandbox {lack}.", f"Work without it. {_ASK}"
    elif not any(sign in text for sign in _SIGNS) and not _met_hidden_path(session, text):
        return []
    elif "could not write config file" in text or "could not lock config file" in text:
        problem = "This lease's sandbox keeps Git's config read-only, so no setting was saved."
        fix = "The rest of the command may have worked. Name the remote and branch each time."
    else:
        problem = "That error probably comes from this lease's sandbox, which keeps read-only "
        problem += "what lies outside the scope, and hides credentials and forbidden paths."
        fix = (
            "Do not work round it: keep to the allowed paths and the temp folder "
            "(`cl explain --sandbox` lists them). " + _ASK
        )
    return [Finding(rule="sandbox", problem=problem, fix=fix, blocks=False).text]


def _met_hidden_path(session: Session, text: str) -> bool:
    """A hidden file cannot be opened, and a hidden folder looks empty."""
    entries = [entry for holder in session.holders for entry in holder.terms.scope.forbidden_paths]
    names = [entry.strip("~/*").lower() for entry in entries]
    errors = (
        line for line in text.splitlines() if "permission denied" in line or "no such file" in line
    )
    return any(name in line for line in errors for name in names)

"""The LEASE flags, declared once for every command that takes them, and `cl lease`."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.config import trust
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.guard.facts import pass_flags
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import from_home
from context_lifecycle.lifecycle import leases
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.views.status import status_of

Command = Callable[..., None]
FlagRow = tuple[Any, str | None, str]  # its type, its metavar and its help

_OPTIONS: dict[str, FlagRow] = {
    "worker": (str, "ID", "Start from this configured worker's terms."),
    "task": (str, "TEXT", "What the agent is to do."),
    **{n: (int if b.is_whole else float, "N", b.help) for n, b in BUDGETS.items()},
    "allow": (list[str], "PATH", "Write only here. Repeatable; globs work."),
    "forbid": (list[str], "PATH", "Never read or write here. Repeatable."),
    "read_only": (bool, None, "Refuse edits. Tests still run, and can write."),
    "sandbox": (bool, None, "The kernel enforces the scope, for scripts too. Needs `cl run`."),
    "no_network": (bool, None, "Commands get no network. Implies --sandbox."),
    "pass_env": (list[str], "NAME", "Let the sandbox have this secret variable. Repeatable."),
    "pass_path": (list[str], "PATH", "Let the sandbox read this credential. Repeatable."),
}


def parameter(name: str, row: FlagRow, panel: str, flag: str = "") -> inspect.Parameter:
    """A switch that is left out is False, and any other flag None."""
    kind, metavar, text = row
    flag = flag or "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)
    kind, default = (kind, False) if kind is bool else (kind | None, None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def with_signature_of(
    command: Command,
    wrapper: Command,
    drops: Collection[str],
    before: Iterable[inspect.Parameter] = (),
    after: Iterable[inspect.Parameter] = (),
) -> Command:
    """Gives the wrapper the command's name, help and parameters, from which Typer makes flags."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    kept = (p.replace(kind=p.KEYWORD_ONLY) for p in own if p.name not in drops)
    parameters = [*before, *kept, *after]
    functools.update_wrapper(wrapper, command)
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def _passed_path(path: str) -> str:
    """Spells a path in the home with `~`, so that the terms hold on another machine."""
    if not path.strip():
        raise UsageError("--pass-path needs a path.", "check for an unset variable.")
    return from_home(os.path.abspath(os.path.expanduser(path)))


def _approve(passes: list[str]) -> None:
    """A pass that a person types needs no `cl trust`."""
    for text in passes:
        if "=" in text and text.startswith("--pass-env"):  # it may hold the secret itself
            raise UsageError("--pass-env takes a name alone.", "export the variable, then name it.")
        try:
            anchor = resolve_anchor()
        except AnchorMissing:  # a run is about to make one
            anchor = checkout_of(os.getcwd()) or os.getcwd()
        trust.approve(anchor, text, "person")


def with_lease(command: Command, *, approves: bool = True) -> Command:
    """Turns a command's `lease: LeaseRequest` parameter into the LEASE flags."""

    def with_flags(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _OPTIONS}
        flags |= {name: tuple(flags[name] or ()) for name in ("allow", "forbid", "pass_env")}
        flags["pass_path"] = tuple(map(_passed_path, flags["pass_path"] or ()))
        flags["sandbox"] |= flags["no_network"]
        amounts = {name: n for name in BUDGETS if (n := flags.pop(name)) is not None}
        lease = LeaseRequest(budgets=amounts, **flags)
        if approves and not given.get("dry_run"):
            _approve(pass_flags(lease.pass_env, lease.pass_path))
        command(lease=lease, **given)

    parameters = [parameter(name, row, "Lease") for name, row in _OPTIONS.items()]
    return with_signature_of(command, with_flags, drops=("lease",), after=parameters)


# `cl lease`.

lease_app = typer.Typer(help="Renew or revoke a session's lease.")


@lease_app.command()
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
        note("The config and the lease now apply as they stand, wider than before.")
    left = budgets.describe_left(current.read().holders, current.now)
    outcome = f"Left: {left}." if left else "It has no limits."
    if current.ending:
        outcome = f"It still allows no work. {current.ending} Grant more of that too."
    report(status_of(current), f"Renewed {current.paths.session_id}. {outcome}", as_json)


@lease_app.command()
def revoke(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """End a lease and its workers' now. Each can still checkpoint."""
    current = current_session(session)
    leases.revoke(current)
    text = (
        f"Revoked {current.paths.session_id}. From its next call it can only checkpoint and stop."
    )
    report(status_of(current), text, as_json)

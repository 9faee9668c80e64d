"""`cl migrate`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NoReturn

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.init import carry_out
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, say
from context_lifecycle.config.anchor import anchor_from_env
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import make_tmp_dir, own_context_dir
from context_lifecycle.errors import AnchorPrerequisitesMissing
from context_lifecycle.hosts.installer import wired_runtimes
from context_lifecycle.hosts.wiring import require_runnable_hook
from context_lifecycle.io.checkouts import nearest
from context_lifecycle.setup import migration
from context_lifecycle.setup.migration import Migration, plan_migration


def migrate_command(
    manifest: ManifestArgument = None, dry_run: DryRunFlag = False, as_json: JsonFlag = False
) -> None:
    """Bring a format 0.1 repository over, and list the limits that apply from now on."""
    here = os.getcwd()  # format 0.1 needed no config, so any `.context/` marks an anchor
    anchor = resolve_anchor(
        manifest or anchor_from_env(os.environ) or nearest(here, ".context") or here
    )
    hooks = migration.plan_replacement(anchor)
    if not hooks and not os.path.isdir(own_context_dir(anchor)):
        raise AnchorPrerequisitesMissing(
            f"{anchor} has no .context/ to bring over.", "set a new repository up with `cl init`."
        )
    plan = plan_migration(anchor)
    if plan.problems:
        _refuse(plan, dry_run, as_json)
    if hooks:
        require_runnable_hook()
    moves = [{"from": plan.shown(m.source), "to": plan.shown(m.target)} for m in plan.moves]
    changes = [*plan.changes, *hooks]
    if not dry_run:
        migration.apply(plan.moves, changes)
        make_tmp_dir(anchor)
    verb = "Would move" if dry_run else "Moved"
    carry_out(
        changes,
        [*plan.notes, *_next_steps(plan, replaced_hooks=bool(hooks))],
        dry_run=dry_run,
        as_json=as_json,
        besides=[f"{verb} {pair['from']} to {pair['to']}" for pair in moves],
        anchor=anchor,
        moves=moves,
        limits=plan.limits,
        problems=[],
    )
    if plan.limits and not as_json:
        title = "These limits apply from now on, and did not or not fully before:"
        say("\n  ".join([f"\n{title}", *plan.limits]))


def _refuse(plan: Migration, dry_run: bool, as_json: bool) -> NoReturn:
    """Exits, since the new hooks would block every call on a file that they cannot read."""
    advice = "Nothing was changed. Mend or remove these files, then run `cl migrate` again:"
    if as_json:
        nothing: dict[str, list[str]] = {key: [] for key in ("moves", "limits", "changes")}
        facts = {"anchor": plan.anchor, "problems": plan.problems, "dry_run": dry_run}
        emit_json({**facts, **nothing, "notes": [advice]})
    else:
        say("\n  ".join([advice, *plan.problems]))
    raise typer.Exit(1)


def _next_steps(plan: Migration, *, replaced_hooks: bool) -> Iterator[str]:
    if replaced_hooks:
        yield (
            "Nothing calls the old scripts in .claude/hooks/ now. "
            "The new hooks are this machine's own, so run `cl init` in every other clone."
        )
    elif not wired_runtimes(plan.anchor):
        yield "No hooks are set up here. Run `cl init`."
    folders = (move.target.parent.parent for move in plan.moves if move.kind)
    for name in dict.fromkeys(f.name for f in folders if f.parent.name == "sessions"):
        yield f"Continue under a fresh lease with: eval $(cl session resume {name})"

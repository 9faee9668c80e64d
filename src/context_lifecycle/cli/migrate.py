"""`cl migrate`."""

from __future__ import annotations

import os
from collections.abc import Iterator

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.edits import carry_out
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, say
from context_lifecycle.errors import AnchorPrerequisitesMissing
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.installer import wired_runtimes
from context_lifecycle.io.checkouts import nearest
from context_lifecycle.migrate import old_hooks
from context_lifecycle.migrate.plan import Migration, move, plan_migration
from context_lifecycle.store.anchor import anchor_from_env
from context_lifecycle.store.manifests import resolve_anchor
from context_lifecycle.store.paths import context_dir, make_tmp_dir


def command(
    manifest: ManifestArgument = None, dry_run: DryRunFlag = False, as_json: JsonFlag = False
) -> None:
    """Bring a format 0.1 repository over, and list the limits that bind from now on."""
    here = os.getcwd()  # format 0.1 needed no config, so any `.context/` marks an anchor
    anchor = resolve_anchor(
        manifest or anchor_from_env(os.environ) or nearest(here, ".context") or here
    )
    hooks = old_hooks.plan_replacement(anchor)
    if not hooks and not os.path.isdir(context_dir(anchor)):
        raise AnchorPrerequisitesMissing(
            f"{anchor} has no .context/ to bring over.", "set a new repository up with `cl init`."
        )
    plan = plan_migration(anchor)
    if hooks:
        wiring.require_runnable_hook()
    moves = [{"from": plan.shown(m.source), "to": plan.shown(m.target)} for m in plan.moves]
    if not dry_run:
        make_tmp_dir(anchor)
        for placement in plan.moves:
            move(placement)
    verb = "Would move" if dry_run else "Moved"
    carry_out(
        [*plan.changes, *hooks],
        [*plan.notes, *_next_steps(plan, replaced_hooks=bool(hooks))],
        dry_run=dry_run,
        as_json=as_json,
        besides=[f"{verb} {pair['from']} to {pair['to']}" for pair in moves],
        anchor=anchor,
        moves=moves,
        limits=plan.limits,
        problems=plan.problems,
    )
    sections = {
        "These limits bind from now on, and did not or not fully before:": plan.limits,
        "These files cannot be read until you mend them; then run `cl check`:": plan.problems,
    }
    for title, lines in sections.items():
        if lines and not as_json:
            say("\n  ".join([f"\n{title}", *lines]))
    raise typer.Exit(1 if plan.problems else 0)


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

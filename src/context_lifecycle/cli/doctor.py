"""`cl doctor`."""

from __future__ import annotations

import os
import time
from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import AnchorPaths, make_tmp_dir, new_id
from context_lifecycle.errors import CLError
from context_lifecycle.hosts.diagnosis import REWIRE, Result, fault
from context_lifecycle.hosts.installer import plan_install
from context_lifecycle.hosts.wiring import require_lasting_hook
from context_lifecycle.io.file_edit import Change
from context_lifecycle.setup.doctor import examine, last_fired
from context_lifecycle.text import count, timestamp


def doctor_command(
    fix: Annotated[
        bool,
        typer.Option("--fix", help="Repair the wiring, keeping a backup and showing the diff."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Prove that enforcement is live. Exits 1, with a fix for each fault, when it is not."""
    anchor, fired, repairs = None, {}, []
    try:
        anchor = resolve_anchor()
    except CLError as error:
        results = [fault("config", error)]
    else:
        fired = last_fired(anchor)
        results = list(examine(anchor, fired))
        if fix and (runtimes := [result.runtime for result in results if result.fix == REWIRE]):
            repairs = _rewire(anchor, runtimes)
            results = [_past_rewiring(result) for result in examine(anchor, fired)]
    faults = sum(result.status == "fault" for result in results)
    data = {
        "ok": not faults,
        "anchor": anchor,
        "checks": [asdict(result) for result in results],
        "last_fired": {r: {h: timestamp(at) for h, at in fired[r].items()} for r in fired},
        "repairs": repairs,
    }
    lines = [line for repair in repairs for line in _about_repair(repair)]
    verdict = f"Enforcement is not proven: {count(faults, 'fault')}."
    lines += [*_table(results), "", verdict if faults else "Enforcement is live."]
    report(data, "\n".join(lines), as_json)
    raise typer.Exit(bool(faults))


def _rewire(anchor: str, runtimes: list[str]) -> list[dict[str, Any]]:
    """Backups lie in `tmp/`, where Git does not see them."""
    require_lasting_hook()
    make_tmp_dir(anchor)
    folder, repairs = f"{AnchorPaths(anchor).backups}/{new_id('fix', time.time())}", []
    for change in (change for change in plan_install(anchor, runtimes) if change.is_needed):
        backup = None if change.before is None else f"{folder}/{os.path.basename(change.path)}.bak"
        if backup:
            os.makedirs(folder, mode=0o700, exist_ok=True)  # settings may hold keys
            Change(backup, None, change.before).apply()
        change.apply()
        repairs.append({"path": change.path, "backup": backup, "diff": change.diff()})
    return repairs


def _past_rewiring(result: Result) -> Result:
    return replace(result, fix="reinstall `cl`.") if result.fix == REWIRE else result


def _about_repair(repair: dict[str, Any]) -> list[str]:
    kept = f"; the old file is {os.path.relpath(repair['backup'])}" if repair["backup"] else ""
    return [repair["diff"], f"Repaired {os.path.relpath(repair['path'])}{kept}.", ""]


def _table(results: list[Result]) -> list[str]:
    lines, runtime = [], ""
    for result in results:
        if result.runtime != runtime:
            lines += ["", runtime := result.runtime]
        status = "FAULT" if result.status == "fault" else result.status
        lines.append(f"  {status:<8}{result.check:<12} {result.message}")
        if result.fix:
            lines.append(f"{'':<23}Fix: {result.fix}")
    return lines

"""Proving with real writes, in a scratch folder, that the sandbox holds on this machine."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from context_lifecycle.hosts.diagnosis import Result
from context_lifecycle.models.config import CLConfig
from context_lifecycle.sandbox import bubblewrap

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan


def check_sandbox(config: CLConfig) -> Result:
    """Its absence is a fault only where the config asks for it."""
    if unavailable := bubblewrap.why_unavailable():
        is_wanted = config.loop.sandbox or any(worker.sandbox for worker in config.workers)
        problem, fix = unavailable.problem, unavailable.fix
        return Result("fault" if is_wanted else "info", "sandbox", problem, fix)
    if (written := _try_writes()) == ["inside"]:
        return Result("ok", "sandbox", "A write out of scope failed, and one in scope worked.")
    wrong = (
        "A write out of scope got through" if "outside" in written else "A write in scope failed"
    )
    fix = f"do not rely on --sandbox until {bubblewrap.program()} is reinstalled."
    return Result("fault", "sandbox", f"{wrong} in bubblewrap.", fix)


def _try_writes() -> list[str]:
    """The files that a command inside the sandbox could change."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        files = [folder / "inside", folder / "outside"]
        for file in files:
            file.touch()
        plan: Plan = {str(folder): "write", str(files[1]): "read"}
        (arguments := folder / "arguments").write_bytes(bubblewrap.arguments(plan, {}))
        command = ["/bin/sh", "-c", "echo x > inside; echo x > outside"]
        argv = [*bubblewrap.wrapper(str(arguments)), "--", *command]
        subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        return [file.name for file in files if file.read_bytes()]

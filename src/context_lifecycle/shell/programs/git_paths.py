"""The files that Git's operands name."""

from __future__ import annotations

from context_lifecycle.guard.safety.entries import checkout_holding, is_glob, name_matches
from context_lifecycle.shell.paths import real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call


def top(call: Call) -> str:
    return checkout_holding(real(call.cwd), call.shell.places) or call.cwd


def paths_of(call: Call, specs: list[str]) -> list[str]:
    """Pathspecs as paths. Git expands a glob itself, across folders."""
    paths = []
    for spec in specs:
        if spec.startswith((":/", ":(top)")):
            paths.append(f"{top(call)}/{spec.removeprefix(':/').removeprefix(':(top)')}")
        elif is_glob(spec) and not spec.startswith(":"):
            names, _ = call.shell.disk.files_below(real(call.cwd), hidden=spec[0] == ".")
            paths += [name for name in names if name_matches(name, spec)] or [spec]
        elif not spec.startswith(":"):
            paths.append(spec)
    return paths

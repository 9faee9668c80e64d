"""Deleting containers' volumes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-volumes"

PATTERNS: Patterns = {
    "docker podman nerdctl": [
        "volume rm|remove|prune",
        "system prune --volumes",
        "system reset",
        "machine rm|reset",
        "compose down|rm --volumes|--volume|-v",
        "rm --volumes|-v",
        "container rm|remove --volumes|-v",
        "kube down --force",
    ],
    "docker-compose podman-compose sail": ["down|rm --volumes|--volume|-v"],
}

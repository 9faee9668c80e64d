"""Deleting a hosted repository, its main branch, or a release with its files."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-hosted-repository"
_DELETE = "-X=DELETE|--method=DELETE"
_WHOLE = "repos/*/*|/repos/*/*|https://*/repos/*/*|orgs/*|/orgs/*"
_WHOLE += f"|repos/{UNKNOWN}*|/repos/{UNKNOWN}*"  # one variable may hold both names
_PART = "repos/*/*/?*|/repos/*/*/?*|https://*/repos/*/*/?*|orgs/*/?*|/orgs/*/?*"
_VITAL_PART = "*repos/*/releases/*|*repos/*/refs/heads/main|*repos/*/refs/heads/master"

PATTERNS: Patterns = {
    "gh": [
        "repo|release delete",
        f"api {_WHOLE} {_DELETE} !{_PART}",
        f"api {_VITAL_PART} {_DELETE} !*/assets/*",
    ],
    "curl": [f"https://api.github.com/repos/*/* {_DELETE} !{_PART}"],
    "glab": [
        "repo|project|release delete",
        f"api projects/*|/projects/*|groups/*|/groups/* {_DELETE} !*projects/*/?*|*groups/*/?*",
    ],
}

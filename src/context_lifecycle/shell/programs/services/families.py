"""Holding a call against each family's table."""

from __future__ import annotations

from context_lifecycle.shell.programs.services import (
    clouds,
    clusters,
    credentials,
    databases,
    forges,
    stacks,
    volumes,
)
from context_lifecycle.shell.programs.services.patterns import is_rehearsal, matches
from context_lifecycle.shell.syntax import CREDENTIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call
    from context_lifecycle.shell.programs.services.patterns import Patterns

DESTRUCTIVE = (databases, volumes, clusters, stacks, clouds, forges)
# Subcommands that pass SQL on.
TAKE_SQL: Patterns = {
    "prisma": ["db execute"],
    "supabase turso": ["db query|shell"],
    "rails": ["db|dbconsole"],
    "manage.py django-admin django": ["dbshell"],
    "heroku": ["pg:psql|psql"],
    "wrangler": ["d1 execute"],
    "bq": ["query !--dry_run"],
}
# Subcommands that run code against the application's database.
TAKE_CODE: Patterns = {
    "rails": ["runner|r|console|c !--sandbox|-s|-e=test|--environment=test"],
    "manage.py django-admin django": ["shell|shell_plus"],
    "artisan": ["tinker !--env=testing"],
    "mix": ["run|eval"],
}


def judge(call: Call, name: str, args: list[str]) -> None:
    if name in ("gh", "glab") and args[:1] == ["api"] and not is_rehearsal(args):
        from context_lifecycle.shell.programs.services.forge_api import request

        request(call)
    for family in DESTRUCTIVE:
        if matches(family.PATTERNS, name, args):
            call.change_state()
            if not (family is databases and _is_for_tests(call)):
                call.hazards.append(family.RULE)
            return
    if matches(credentials.PATTERNS, name, args):
        call.output = CREDENTIAL
    elif matches(clusters.LIST_DATA, name, args):
        call.output = clusters.LISTED
    elif matches(TAKE_CODE, name, args) and not _is_for_tests(call):
        from context_lifecycle.shell.programs.services.statements import framework_code

        framework_code(call, args)
    elif matches(TAKE_SQL, name, args):
        from context_lifecycle.shell.programs.services.statements import handed_on

        handed_on(call)


def _is_for_tests(call: Call) -> bool:
    spared = databases.SPARED_BY.items()
    return any(list(call.shell.values(name)) == [value] for name, value in spared)

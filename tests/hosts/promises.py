"""The table in docs/hosts.md, made from the hosts' records."""

import re

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.registry import back_end_for, client_hosts
from tests.project import ROOT

PAGE = "docs/hosts.md"
# The keys that a record may have under `cannot`, besides the budgets' names.
PROMISES = {
    "subagent-terms": "A subagent is briefed, and held to its worker's terms",
    "subagent-tokens": "A worker's token and dollar limits hold for its subagents",
    "compaction": "The brief comes again after compaction",
    "end-turn": "A closed lease ends the turn",
    "timeout-denies": "A call is refused when its hook hangs",
    "notices": "The user sees `cl`'s notices",
    "run-hooks": "`cl run` needs no installed hooks",
    "sandbox": "`--sandbox`",
}
_TABLE = re.compile(r"(<!-- Generated [^\n]*-->\n).*?(\n## )", re.DOTALL)


def limits_of(host):
    no_back_end = {} if back_end_for(host.name) else {"sandbox": "`cl run` refuses the flag."}
    return no_back_end | dict(host.cannot)


def _table():
    hosts, notes = client_hosts(), []

    def cell(host, key):
        if not (why := limits_of(host).get(key)):
            return "yes"
        notes.extend([why] if why not in notes else [])
        return f"no ({notes.index(why) + 1})"

    kept = [name for name in BUDGETS if not any(name in host.cannot for host in hosts)]
    flags = {name: f"`{budget.flag}`" for name, budget in BUDGETS.items()}
    promises = {kept[0]: ", ".join(flags.pop(name) for name in kept)} | flags | PROMISES
    rows = [
        ["", *(host.title for host in hosts)],
        ["---"] * (len(hosts) + 1),
        ["`--runtime`", *(f"`{host.name}`" for host in hosts)],
        ["Tested version", *(host.tested_version for host in hosts)],
        *([title, *(cell(host, key) for host in hosts)] for key, title in promises.items()),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join(["", *lines, "", *(f"{n}. {why}" for n, why in enumerate(notes, 1)), ""])


def hosts_page():
    page = (ROOT / PAGE).read_text(encoding="utf-8")
    return _TABLE.sub(lambda found: found[1] + _table() + found[2], page, count=1)

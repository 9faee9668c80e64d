"""Reads the statements that are sent to a database, and tells which of them lose data."""

from __future__ import annotations

import re

from context_lifecycle.shell.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.call import Call

# What is left open runs to the end, so that no pattern is tried again from each later quote.
_NOT_SQL = (
    r"""(?s)"[^"\n]{0,200}+"|'(?:[^'\\]|\\.)*+'?|\$\$.*?\$\$"""
    r"|--[^\n]*|/\*.*?(?:\*/|\Z)|(?m:^[ \t]*+[.\\].*?$)"
)
_RUN_AT_ONCE = r"\bdo\s+\$\$\s*begin\b([^$]*+)\$\$"
_NOT_SCRIPT = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|//.*"""
_CHANGES = ("insert", "update", "delete", "create", "alter", "drop", "truncate", "replace")
_CONTAINERS = r"(?:database|schema|keyspace|table|owned)"
_EVERY_ROW = r"(?: where (?:true|1|1 ?= ?1))?(?: returning .*)?"
_LOSSES = (
    rf"drop {_CONTAINERS} (?:if exists )?(.+?)(?: cascade| restrict)?",
    r"truncate (?:table )?(?:only )?(.+)",
    rf"(?:with .*\) )?delete (?:from )?(?:only )?(\S+)(?: (?:as )?\w+)?{_EVERY_ROW}",
    r"alter table (?:if exists )?(\S+) .*\bdrop (?:column|partition)\b.*",
)
_NEW_TABLE = rf"create (?:temp |temporary )?{_CONTAINERS} (?!if )([^\s(]+)"
_MONGO_LOSS = (
    r"\.(?:dropDatabase|drop)\s*\(|\.(?:deleteMany|remove)\s*\(\s*(?:\{\s*\}\s*)?[,)]"
    r"|\{\s*(?:dropDatabase|drop)\s*:"
)
_MONGO_CHANGE = (
    r"\.(?:insert|update|delete|remove|replace|drop|create|bulkWrite|findOneAnd)\w*\s*\("
)
# A model's class with no condition after it, in Rails, Django, Laravel and Ecto.
_MODEL_LOSS = (
    r"\b[A-Z]\w*+(?:\.all|\.unscoped)?\.(?:delete_all|destroy_all)\b"
    r"|\.objects\.all\(\)\.delete\("
    r"|(?:::|->)truncate\(\)|::query\(\)->delete\(|\bSchema::drop"
    r"|\bRepo\.delete_all\(\s*+[A-Z][\w.]*+\s*+\)"
)
_REDIS_CHANGES = (
    "set",
    "del",
    "unlink",
    "hset",
    "hdel",
    "lpush",
    "rpush",
    "sadd",
    "zadd",
    "expire",
)
_REDIS_LOSSES = ("flushall", "flushdb")


def _without_text(match: re.Match[str]) -> str:
    """A text or a comment goes. What is in double quotes may be a name, and becomes one word."""
    return re.sub(r"\W", "_", match[0]) if match[0].startswith('"') else " "


def _read_sql(call: Call, texts: list[str], *, is_lasting: bool = True) -> None:
    """What the same statements made, or then roll back, is no loss."""
    made: set[str] = set()
    lost, lost_before = False, None
    script = "\n;\n".join([*texts, call.stdin or ""]).lower()
    script = re.sub(_NOT_SQL, _without_text, re.sub(_RUN_AT_ONCE, r";\1;", script))
    for text in re.split(r";|\ngo\b", script) if is_lasting else ():
        statement = " ".join(text.split())[:1000]
        verb = statement.partition(" ")[0]
        if verb in _CHANGES:
            call.change_state()
        if verb in ("begin", "start"):
            lost_before = lost
        elif verb == "commit":
            lost_before = None
        elif statement == "rollback" and lost_before is not None:
            lost = lost_before
        elif new := re.match(_NEW_TABLE, statement):
            made.add(new[1])
        found = (re.fullmatch(loss, statement) for loss in _LOSSES)
        lost |= any(loss and loss[1] not in made for loss in found)
    if lost:
        call.hazards.append("destroy-database")


def sql(call: Call) -> None:
    """A server's shell."""
    carriers = "-c --command" if call.name in ("psql", "pgcli", "usql") else "-e --execute -q -Q"
    if call.name in ("mysql", "mariadb", "mycli"):
        carriers = "-e --execute"
    # A password is attached to its option, and its letters are no options.
    args = [arg for arg in call.args if call.name == "psql" or not arg.startswith("-p")]
    options = Options(args, f"{carriers} --query -f --file -h -U -u -d -D -P -S")
    files = [call.read(word) for word in options.values("-f --file")]
    call.unknown()
    _read_sql(call, [*options.values(f"{carriers} --query"), *files])


def embedded(call: Call) -> None:
    """The shell of a database that is one file, or is only in memory."""
    options = Options(call.args, "-cmd -c -s -separator -init -newline -nullvalue", bundles=False)
    file, *texts = options.operands or [""]
    call.peek(file)
    call.unknown()
    in_memory = not file or ":memory:" in file or "mode=memory" in file
    is_lasting = not (in_memory or call.is_scratch(file) or options.has("-readonly --readonly"))
    _read_sql(call, [*options.values("-cmd -c -s"), *texts], is_lasting=is_lasting)


def handed_on(call: Call) -> None:
    """A tool that passes SQL to its database, such as `heroku pg:psql` or `prisma db execute`."""
    if "--local" not in call.args:
        options = Options(call.args, "-c --command --sql --execute")
        _read_sql(call, [*options.values("-c --command --sql --execute"), *options.operands[-1:]])


def framework_code(call: Call, args: list[str]) -> None:
    """Code for a framework's console, such as `rails runner` or `manage.py shell -c`."""
    code = re.sub(_NOT_SCRIPT, "''", "\n".join([*args, call.stdin or ""]))
    if re.search(_MODEL_LOSS, code):
        call.hazards.append("destroy-database")
        call.change_state()


def mongo(call: Call) -> None:
    options = Options(call.args, "--eval -f --file -u -p")
    files = [word for word in (*options.operands, *options.values("-f --file")) if ".js" in word]
    texts = [*options.values("--eval"), *map(call.read, files), call.stdin or ""]
    script = re.sub(_NOT_SCRIPT, "''", "\n".join(texts))
    call.unknown()
    if lost := re.search(_MONGO_LOSS, script):
        call.hazards.append("destroy-database")
    if lost or re.search(_MONGO_CHANGE, script):
        call.change_state()


def _lists_every_key(call: Call) -> bool:
    """Whether the program before this one did, as in `redis-cli --scan | xargs redis-cli del`."""
    before = [word.lower() for one in call.shell.programs[-1:] for word in one.argv]
    return before[-1:] == ["--scan"] or before[-2:] in (["keys", "*"], ["--pattern", "*"])


def redis(call: Call) -> None:
    valued = "-h -p -n -u -a -s -r -i -t -d --user --pass --cacert --cert --key --sni --pattern"
    words = Options(call.args, valued, stop=0).operands
    if "--cluster" in call.args and words[:1] == ["call"]:
        words = words[2:]
    lines = words[:1] or (call.stdin or "").splitlines()
    if "".join(words[:1]).lower() in ("del", "unlink") and _lists_every_key(call):
        lines = ["flushdb"]
    verbs = {line.strip().partition(" ")[0].lower() for line in lines}
    call.unknown()
    if verbs.intersection(_REDIS_LOSSES):
        call.hazards.append("destroy-database")
    if verbs.intersection((*_REDIS_LOSSES, *_REDIS_CHANGES)):
        call.change_state()

"""Reads the statements that are sent to a database, and tells which of them lose data."""

from __future__ import annotations

import re

from context_lifecycle.shell.lexer import unescape
from context_lifecycle.shell.options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.shell.call import Call

# What is left open runs to the end, so that no pattern is tried again from each later quote.
_NOT_SQL = (
    r"""(?s)"[^"\n]{0,200}+"|'(?:[^'\\]|\\.)*+'?|\$\$.*?\$\$"""
    r"|--[^\n]*|/\*.*?(?:\*/|\Z)|(?m:^[ \t]*+[.\\].*?$)"
)
_RUN_AT_ONCE = r"\bdo\s+\$\$\s*begin\b([^$]*+)\$\$"
_NOT_SCRIPT = r"""'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|//.*"""
_CHANGES = ("insert", "update", "delete", "create", "alter", "drop", "truncate", "replace")
_CONTAINERS = r"(?:database|schema|keyspace|table|measurement|owned)"
_EVERY_ROW = r"(?: where (?:true|1|1 ?= ?1))?(?: returning .*)?"
_LOSSES = (
    rf"drop {_CONTAINERS} (?:if exists )?(.+?)(?: cascade| restrict)?",
    r"truncate (?:table )?(?:only )?(.+)",
    rf"(?:with .*\) )?delete (?:from )?(?:only )?(\S+)(?: (?:as )?\w+)?{_EVERY_ROW}",
    r"alter table (?:if exists )?(\S+) .*\bdrop (?:column|partition)\b.*",
    r"match \((\w+)(?::\w+)?\) (?:detach )?delete \w+",  # Cypher
    r"(flushall|flushdb)\b.*",  # Redis
)
_UPDATE_OF_EVERY_ROW = (
    r"update (?:only )?(\S+)(?: (?:as )?\w+)? set ((?:(?! where | from | limit | returning ).)++)"
    + _EVERY_ROW
)
_BLANKED_COLUMN = r"(?:^|,) ?([^\s=,]++) ?= ?(?:null|default|0(?:\.0+)?)(?: ?::\w+)? ?(?=,|$)"
_EMPTY_TEXTS = ("''", '""', "'{}'", "'[]'")
_NEW_COLUMN = r"alter table (\S+) add (?:column )?(?!if )(\S+)"
_NEW_TABLE = rf"create (?:temp |temporary )?{_CONTAINERS} (?!if )([^\s(]+)"
# The options that carry statements, where they are not the usual ones.
_CARRIERS = (
    (("psql", "pgcli", "usql"), "-c --command"),
    (("mysql", "mariadb", "mycli"), "-e --execute"),
)
_NO_FILTER = r"\s*\(\s*(?:\{\s*\}\s*)?"
_UNSETS_EVERYWHERE = r"\.update_?[Mm]any\(\s*\{\s*\}\s*,\s*\{\s*(?:\$unset|\$set[^}]{0,200}: ?null)"
_MONGO_LOSS = (
    rf"\.(?:dropDatabase|drop)\s*\(|\.(?:deleteMany|remove){_NO_FILTER}[,)]"
    rf"|\{{\s*(?:dropDatabase|drop)\s*:|{_UNSETS_EVERYWHERE}"
)
_MONGO_CHANGE = (
    r"\.(?:insert|update|delete|remove|replace|drop|create|bulkWrite|findOneAnd)\w*\s*\("
)
_REDIS_CHANGES = {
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
}
# Inline code. Most of it holds none of the hints, and so compiles no pattern.
_LONGEST_CODE = 100_000
_HINTS = ("drop", "delete", "del(", "destroy", "truncate", "update", "flush", "force")
_TEXT_OR_COMMENT = (
    r"(\"{3}(?s:.*?)(?:\"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z)|`[^`]*+`?"
    r"""|'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?)|(?<!\S)(?://|#).*"""
)
_RUNS_SQL = (
    r"(?:(?:(?<!/)(?<!/[gim])\.|->|::)\$?"  # the `exec` of a regular expression runs nothing
    r"(?:exec\w*+|query\w*+|run|prepare|raw|unsafe|statement|unprepared|do)!?|\bsql)"
    r"(?:\(\s*+(?:(?:\w++\.)?(?:text|SQL)\()?| )?"
)
_MAKES_THROWAWAY = r"\bduckdb\.(?:connect\(\)|sql\()|\b(?:tempfile|mkdtemp|tmpdir)"
# A call with no condition, in Rails, Django, Laravel, Ecto, SQLAlchemy, Prisma, Mongo and Redis.
_LIBRARY_LOSS = (
    r"\b[A-Z]\w*+(?:\.all|\.unscoped)?\.(?:delete_all|destroy_all|update_all\(\w+: (?:nil|''))"
    r"|\.objects(?:\.all\(\)\.delete\(|(?:\.all\(\))?\.update\(\w+=(?:None|''))"
    r"|(?:::|->)truncate\(\)|::query\(\)->delete\(|\bSchema::drop|\.query(?:\(\w+\))?\.delete\(\)"
    r"|\bRepo\.delete_all\(\s*+[A-Z][\w.]*+\s*+\)|\.sync\(\{ ?force: ?true"
    r"|(?i:\.(?:drop_?(?:all|database|collection|table)|flush_?(?:all|db))\()|\.drop\(\)"
    r"|\b(?:knex|db|table)\('x'\)(?:\.|->)(?:del|delete|truncate)\(\)"
    rf"|\.delete_?[Mm]any{_NO_FILTER}\)|{_UNSETS_EVERYWHERE}"
)


def _without_text(match: re.Match[str]) -> str:
    """A text or a comment goes. What is in double quotes may be a name, and becomes one word."""
    if match[0] in _EMPTY_TEXTS:
        return " null "
    return re.sub(r"\W", "_", match[0]) if match[0].startswith('"') else " "


def _loses_data(statement: str, made: set[str]) -> bool:
    """`made` holds the tables, and the columns as `table.column`, that came just before it."""
    if update := re.fullmatch(_UPDATE_OF_EVERY_ROW, statement):
        columns = (f"{update[1]}.{name}" for name in re.findall(_BLANKED_COLUMN, update[2]))
        return update[1] not in made and not made.issuperset(columns)
    found = (re.fullmatch(loss, statement) for loss in _LOSSES)
    return any(loss and loss[1] not in made for loss in found)


def judge_sql(texts: Sequence[str]) -> tuple[bool, bool]:
    """Returns whether the statements change a database, and whether they lose its data.

    What the same statements made, or then roll back, is no loss.
    """
    made: set[str] = set()
    changes, lost, lost_before = False, False, None
    script = "\n;\n".join(texts).lower()
    script = re.sub(_NOT_SQL, _without_text, re.sub(_RUN_AT_ONCE, r";\1;", script))
    for text in re.split(r";|\ngo\b", script):
        statement = " ".join(text.split())[:1000]
        verb = statement.partition(" ")[0]
        changes |= verb in _CHANGES
        if verb in ("begin", "start"):
            lost_before = lost
        elif verb == "commit":
            lost_before = None
        elif statement == "rollback" and lost_before is not None:
            lost = lost_before
        elif new := re.match(_NEW_TABLE, statement) or re.match(_NEW_COLUMN, statement):
            made.add(".".join(new.groups()))
        lost |= _loses_data(statement, made)
    return changes or lost, lost


def _note(call: Call, changes: object, loses: object) -> None:
    if loses:
        call.hazards.append("destroy-database")
    if changes or loses:
        call.change_state()


def _read_sql(call: Call, texts: list[str]) -> None:
    _note(call, *judge_sql([*texts, call.stdin or ""]))


def sql(call: Call) -> None:
    """Handles a database server's shell."""
    carriers = "-e --execute -execute -q -Q"
    carriers = next((own for names, own in _CARRIERS if call.name in names), carriers)
    # A password is attached to its option, and its letters are no options.
    args = [arg for arg in call.args if call.name == "psql" or not arg.startswith("-p")]
    options = Options(args, f"{carriers} --query -f --file -h -U -u -d -D -P -S")
    texts = [call.read(word) for word in options.values("-f --file")]
    texts += options.operands if call.name == "cypher-shell" else []
    call.unknown()
    _read_sql(call, [*options.values(f"{carriers} --query"), *texts])


def embedded(call: Call) -> None:
    """Handles the shell of a database that is one file, or is only in memory."""
    options = Options(call.args, "-cmd -c -s -separator -init -newline -nullvalue", bundles=False)
    file, *texts = options.operands or [""]
    call.peek(file)
    call.unknown()
    in_memory = not file or ":memory:" in file or "mode=memory" in file
    if not (in_memory or call.is_scratch(file) or options.has("-readonly --readonly")):
        _read_sql(call, [*options.values("-cmd -c -s"), *texts])


def handed_on(call: Call) -> None:
    """Handles a tool that passes SQL on, such as `heroku pg:psql` or `prisma db execute`."""
    if "--local" not in call.args:
        carriers = "-c --command --sql --execute --query-string"
        options = Options(call.args, carriers)
        _read_sql(call, [*options.values(carriers), *options.operands[-1:]])


def inline_code(call: Call, code: str) -> None:
    """Judges code in any language by the SQL that it runs and the database calls that it makes."""
    code = code[:_LONGEST_CODE]
    if not any(word in code.lower() for word in _HINTS):
        return
    pieces = re.split(_TEXT_OR_COMMENT, code)  # code and texts, by turns
    quoted = [(before, text or "") for before, text in zip(pieces[::2], pieces[1::2], strict=False)]
    texts = [(before, unescape(text.strip("'\"`"))) for before, text in quoted]
    # The code without its texts, each of which becomes `'x'`, or `''` if it is empty.
    bare = "".join(before + ("'x'" if text else "''") for before, text in texts) + pieces[-1]
    if re.search(_MAKES_THROWAWAY, bare) or any(_is_throwaway(call, text) for _, text in texts):
        return
    runs_variables = re.search(rf"{_RUNS_SQL}\$?[a-z_]\w*+ ?[,)]", bare)
    is_run = rf"(?:{_RUNS_SQL}|[=\[,] *)" if runs_variables else _RUNS_SQL
    run = [text for before, text in texts if re.search(rf"{is_run}\s*[frb]?\Z", before[-60:])]
    _note(call, False, judge_sql(run)[1] or re.search(_LIBRARY_LOSS, bare))


def _is_throwaway(call: Call, text: str) -> bool:
    """Tells whether the text names a database in memory or in a temp folder."""
    if ":memory:" in text or "mode=memory" in text or text == "sqlite://":
        return True
    is_file = text.endswith((".db", ".sqlite", ".sqlite3", ".duckdb"))
    return is_file and call.is_scratch(re.sub(r"^(?:sqlite|file):(?:///)?", "", text))


def mongo(call: Call) -> None:
    options = Options(call.args, "--eval -f --file -u -p")
    files = [word for word in (*options.operands, *options.values("-f --file")) if ".js" in word]
    texts = [*options.values("--eval"), *map(call.read, files), call.stdin or ""]
    script = re.sub(_NOT_SCRIPT, "''", "\n".join(texts))
    call.unknown()
    _note(call, re.search(_MONGO_CHANGE, script), re.search(_MONGO_LOSS, script))


def _lists_every_key(call: Call) -> bool:
    """Tells whether the previous program did, as in `redis-cli --scan | xargs redis-cli del`."""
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
    _note(call, verbs & _REDIS_CHANGES, verbs & {"flushall", "flushdb"})

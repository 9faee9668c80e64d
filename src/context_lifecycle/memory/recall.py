"""Answering a question: by name first, then by search, with a receipt."""

from __future__ import annotations

import difflib
import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory import semantic
from context_lifecycle.memory.catalog import (
    Catalog,
    Hits,
    OutOfTime,
    Source,
    by_words,
    comparable,
    consult,
    fused,
    holders,
    id_range,
    ranked,
    store_source,
)
from context_lifecycle.memory.note import MAX_NOTE_BYTES, is_inside, is_listed
from context_lifecycle.memory.project_memory import by_recency, subject_of
from context_lifecycle.memory.vocabulary import (
    FUNCTION_WORDS,
    TASK_WORDS,
    alias_key,
    fold,
    search_terms,
)
from context_lifecycle.record import Record
from context_lifecycle.text import clip, count, one_line, timestamp

MAP_PATHS = ("canonical_sources.psv", "90 系统文件/canonical_sources.psv")
ROUTES = ("alias-equal", "alias-in-query", "query-in-alias")  # the strongest first
_SUGGESTIONS = 5

Json = dict[str, Any]
Reason = TypeVar("Reason")

MAX_QUERY_CHARACTERS = 2_000
SNIPPET_CHARACTERS = 400
_UNASKED_EMBEDDINGS = 500  # passages, a few seconds' work: more waits for `--semantic`

_INDEXING_SECONDS = 3.0  # a session's start does not wait for a large store's first indexing
_ENOUGH = 3  # a task's word counts 3 in a note's name, description or aliases, and 1 in its body
_LEAST_SHARE_OF_BEST = 0.33


# Finding a note by its name, an alias, or a row of the optional `canonical_sources.psv`.


class Alias(NamedTuple):
    text: str
    key: str
    path: str


class AliasMap(Record):
    path: str = ""
    sha256: str = ""
    aliases: tuple[Alias, ...] = ()
    bad_lines: tuple[int, ...] = ()


def read_alias_map(store: str) -> AliasMap:
    """Rows of `id|alias;alias|path|anchor`. A bad row is skipped and counted, not fatal."""
    for path in map(_as_file_name, MAP_PATHS):
        data = read_bytes(os.path.join(store, path), MAX_NOTE_BYTES)
        if data is not None and is_inside(store, path):
            break
    else:
        return AliasMap()
    aliases, bad_lines = [], []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        cells = [cell.strip() for cell in line.split("|")]
        if not any(cells) or cells[0].startswith("#"):
            continue
        if len(cells) < 4 or "\ufffd" in line:
            bad_lines.append(number)
            continue
        target = os.path.normpath(_as_file_name(cells[2].replace("\\", "/")))
        texts = filter(None, map(str.strip, cells[1].replace("；", ";").split(";")))
        aliases += [Alias(text, alias_key(text), target) for text in texts]
    digest = hashlib.sha256(data).hexdigest()
    return AliasMap(path=path, sha256=digest, aliases=tuple(aliases), bad_lines=tuple(bad_lines))


def _as_file_name(text: str) -> str:
    """Files are named in UTF-8, even where the locale cannot spell them."""
    return os.fsdecode(text.encode())


def _select(
    catalog: Catalog, alias_map: AliasMap, clause: str, values: Sequence[str]
) -> list[Alias]:
    """Returns the names and aliases that an SQL clause picks, and all those of the map."""
    paths = catalog.paths
    rows = catalog.db.execute(f"SELECT text, key, note FROM names {clause}", values)
    own = [Alias(text, key, paths[number]) for text, key, number in rows if number in paths]
    return own + [alias for alias in alias_map.aliases if alias.path in catalog.ids]


def all_aliases(catalog: Catalog, alias_map: AliasMap) -> list[Alias]:
    return _select(catalog, alias_map, "", [])


def overlapping_aliases(catalog: Catalog, alias_map: AliasMap, query: str) -> list[Alias]:
    """Returns a short list that holds whatever `best_aliases` could choose."""
    return _select(
        catalog, alias_map, "WHERE instr(?, key) OR instr(key, ?)", [alias_key(query)] * 2
    )


def resembling_aliases(catalog: Catalog, alias_map: AliasMap, query: str) -> list[Alias]:
    """Returns a short list for `similar_aliases`: those that share most runs of three letters."""
    key = alias_key(query)
    runs = [key[start : start + 3] for start in range(len(key) - 2)][:24]
    shared = " + ".join(["length(key) * -0.001", *["(instr(key, ?) > 0)"] * len(runs)])
    return _select(catalog, alias_map, f"ORDER BY {shared} DESC, key LIMIT 200", runs)


def paths_called(catalog: Catalog, name: str) -> list[str]:
    """Returns the notes with exactly that path or name, else that alias."""
    aliases = overlapping_aliases(catalog, read_alias_map(catalog.source.root), name)
    equal = {alias.path for alias in aliases if alias.key and alias.key == alias_key(name)}
    return catalog.paths_named(name) or sorted(equal)


def best_aliases(query: str, aliases: Sequence[Alias]) -> tuple[str, list[Alias]]:
    """Returns the strongest route that reaches any alias, and the aliases that tie on it."""
    key = alias_key(query)
    if equal := [alias for alias in aliases if key and alias.key == key]:
        return ROUTES[0], equal
    spaced = f" {key} "
    if inside := [a for a in aliases if f" {a.key} " in spaced and _is_telling(a.key)]:
        # An alias that is part of a longer one in the query was not what the asker meant.
        most = max(alias.key.count(" ") for alias in inside)
        return ROUTES[1], [alias for alias in inside if alias.key.count(" ") == most]
    around = [alias for alias in aliases if spaced in f" {alias.key} "]
    if _is_telling(key) and any(_names_enough_of(key, alias.key) for alias in around):
        return ROUTES[2], around
    return "", []


def similar_aliases(query: str, aliases: Iterable[Alias]) -> list[str]:
    """Suggests, after a miss, the names that are spelt most like the query or its words."""
    texts = {alias.key: alias.text for alias in aliases}
    key = alias_key(query)
    near = difflib.get_close_matches(key, texts, _SUGGESTIONS, cutoff=0.6)
    by_word = {word: each for each in texts for word in each.split() if len(word) > 3}
    for word in [word for word in key.split() if len(word) > 3][:_SUGGESTIONS]:
        near += [by_word[w] for w in difflib.get_close_matches(word, by_word, 2, cutoff=0.75)]
    return [texts[each] for each in dict.fromkeys(near)][:_SUGGESTIONS]


def _is_telling(key: str) -> bool:
    """A lone character, a number or `how to` turns up in texts on any subject."""
    words = key.split()
    return len(key) > 1 and not all(word in FUNCTION_WORDS or word.isdigit() for word in words)


def _names_enough_of(query: str, alias: str) -> bool:
    """One word of a long name makes a note similar, not the one that was asked for."""
    is_half = 2 * len(query) >= len(alias) or 2 * len(query.split()) >= len(alias.split())
    return is_half or (not query.isascii() and " " in query)


# Answering a question.


class Question(Record):
    query: str
    type: str = ""
    limit: int = 5
    semantic: bool | None = None  # None: when the model is on this machine


class _Findings(Record):
    """What one source has to say."""

    named: dict[Alias, Json]  # each winning alias, with the note that it leads to
    leads: list[Json]
    near_aliases: list[Alias]
    alias_map: AliasMap
    used_meaning: bool
    warnings: list[str]


def recall(
    sources: Sequence[Source], question: Question, progress: semantic.ProgressBar = iter
) -> Json:
    """Returns what `cl memory recall --json` prints. The first source is the project's own."""
    query = question.query.encode("utf-8", "replace").decode()
    if not query.strip() or len(query) > MAX_QUERY_CHARACTERS:
        problem = f"A query has 1 to {MAX_QUERY_CHARACTERS:,} characters."
        raise UsageError(problem, "ask with a note's name, or a few words.")
    question = question.replace(query=query, type=question.type.lower())
    ask = partial(_ask, question=question, is_one_of_many=len(sources) > 1, progress=progress)
    found = [consult(source, ask) for source in sources]

    by_alias = {alias: result for findings in found for alias, result in findings.named.items()}
    route, winners = best_aliases(query, list(by_alias))
    named = {alias.path: by_alias[alias] for alias in winners}
    leads = [lead for findings in found for lead in findings.leads if lead["path"] not in named]
    leads = sorted(leads, key=lambda lead: -lead["score"])[: question.limit]
    status = "ambiguous" if len(named) > 1 else "match" if named else "leads" if leads else "none"
    results = list(named.values())[: max(question.limit, 2)] or leads
    first = results[0] if status in ("match", "leads") else {}
    origin = next((f for f in found if first in (*f.named.values(), *f.leads)), found[0])
    aliases = (alias for findings in found for alias in findings.near_aliases)
    return {
        "status": status,
        "results": results,
        "related": leads[: max(question.limit - len(results), 0)] if named else [],
        "suggestions": similar_aliases(query, aliases) if status == "none" else [],
        "warnings": [warning for findings in found for warning in findings.warnings],
        "receipt": {
            "time": timestamp(time.time()),
            "query": query,
            "route": route or ("fused" if any(f.used_meaning for f in found) else "lexical"),
            "store": sources[0].root,
            "source": first.get("path"),
            "source_sha256": first.get("sha256"),
            "alias_map_sha256": origin.alias_map.sha256 or None,
        },
    }


def _ask(
    catalog: Catalog, question: Question, is_one_of_many: bool, progress: semantic.ProgressBar
) -> _Findings:
    root = catalog.source.root
    alias_map = read_alias_map(root)
    aliases = overlapping_aliases(catalog, alias_map, question.query)
    terms = search_terms(question.query)
    if catalog.source.kind == "history":
        terms = subject_of(terms)
    hits = by_words(catalog, terms)
    warnings = list(_warnings(catalog, alias_map))
    meaning = _meaning(catalog, question, progress, warnings)
    hits = fused(hits, meaning, semantic.LEAST_SIMILARITY)
    if catalog.source.kind == "history":
        hits = by_recency(catalog, hits, terms)
    elif is_one_of_many:
        hits = comparable(catalog, hits, terms)

    answers = _Answers(catalog, question, hits)
    route, winners = best_aliases(question.query, [a for a in aliases if answers.path_for(a.path)])
    winners.sort(key=lambda alias: (not catalog.validity.is_current(alias.path), alias.path))
    by_name = answers.first(((a.path, a) for a in winners), [] if route == ROUTES[0] else terms)
    by_search = answers.first(ranked(catalog, hits), terms)
    near = [] if by_name or by_search else resembling_aliases(catalog, alias_map, question.query)
    return _Findings(
        named={
            alias._replace(path=result["path"]): result | {"route": route, "alias": alias.text}
            for result, alias in by_name
        },
        leads=[
            result | {"route": "search", "score": round(score, 4)} for result, score in by_search
        ],
        near_aliases=[alias for alias in near if answers.path_for(alias.path) == alias.path],
        alias_map=alias_map,
        used_meaning=bool(meaning),
        warnings=warnings,
    )


def _meaning(
    catalog: Catalog, question: Question, progress: semantic.ProgressBar, warnings: list[str]
) -> Hits:
    """Unless it was asked for, searching by meaning never makes recall fail or take minutes."""
    if question.semantic:
        return semantic.by_meaning(catalog, question.query, progress)
    if question.semantic is None and catalog.ids and semantic.is_ready():
        try:
            if semantic.backlog(catalog) <= _UNASKED_EMBEDDINGS:
                return semantic.by_meaning(catalog, question.query, progress)
            warnings.append(f"{catalog.source.root} has many new notes: `--semantic` embeds them.")
        except CLError as error:
            warnings.append(str(error))
    return {}


class _Answers:
    """Turns notes that were found into the notes to answer with: themselves, or replacements."""

    def __init__(self, catalog: Catalog, question: Question, hits: Hits) -> None:
        self._catalog, self._hits, self._limit = catalog, hits, question.limit
        self._wanted: Container[str | None] = catalog.ids
        if question.type:
            self._wanted = {e.path for e in catalog.entries() if e.type == question.type}

    def path_for(self, found: str) -> str | None:
        path = self._catalog.validity.answer_for(found)
        return path if path in self._wanted else None

    def first(
        self, found: Iterable[tuple[str, Reason]], terms: Sequence[str]
    ) -> list[tuple[Json, Reason]]:
        """Returns one more distinct answer than the limit, to show a tie or replace a match."""
        results: dict[str, tuple[Json, Reason]] = {}
        for each, reason in found:
            if (path := self.path_for(each)) and path not in results:
                results[path] = self._result(each, path, terms), reason
                if len(results) > self._limit:
                    break
        return list(results.values())

    def _result(self, found: str, path: str, terms: Sequence[str]) -> Json:
        catalog, root = self._catalog, self._catalog.source.root
        [entry], hit = catalog.entries(path), self._hits.get(catalog.ids[path])
        passage = catalog.passage(hit[1] if hit and terms else id_range(catalog.ids[path])[0])
        return {
            "path": os.path.join(root, path),
            "sha256": entry.sha256,
            "snippet": _snippet(passage or entry.description, terms),
            "name": entry.name,
            "description": entry.description,
            "type": entry.type,
            "status": catalog.validity.of(path).status,
            "replaces": None if found == path else os.path.join(root, found),
        }


def _snippet(passage: str, terms: Sequence[str]) -> str:
    """Returns the stretch of a passage, from a sentence's start, that holds most of the terms."""
    text = " ".join(passage.split())
    if len(text) <= SNIPPET_CHARACTERS:
        return text

    def terms_held(start: int) -> int:
        stretch = fold(text[start : start + SNIPPET_CHARACTERS])
        return sum(term[:5] in stretch for term in terms)  # five letters stand in for a stem

    starts = [0, *(end.end() for end in re.finditer(r"[.!?] |[。！？]", text))]
    start = max([*starts, len(text) - SNIPPET_CHARACTERS + 1], key=terms_held)
    return clip(("…" if start else "") + text[start:], SNIPPET_CHARACTERS)


def _warnings(catalog: Catalog, alias_map: AliasMap) -> Iterator[str]:
    root, fix = catalog.source.root, "`cl memory check` says more."
    if troubles := catalog.troubles():
        path, problem = troubles[0]
        others = f" And {count(len(troubles) - 1, 'more note')}." if troubles[1:] else ""
        yield f"{os.path.join(root, path)}: {problem}{others} {fix}"
    if alias_map.bad_lines:
        yield f"{os.path.join(root, alias_map.path)}:{alias_map.bad_lines[0]} was skipped. {fix}"


# The few notes that a brief names. Naming none is better than naming a wrong one.


def notes_for(store: str, task: str, limit: int = 3) -> list[str]:
    """Returns one short line for each current note that bears on the task. Lexical only."""
    terms = [term for term in search_terms(task[:MAX_QUERY_CHARACTERS]) if term not in TASK_WORDS]
    if not terms or not os.path.isdir(store):
        return []
    try:
        return consult(store_source(store), lambda c: _lines(c, terms)[:limit], _INDEXING_SECONDS)
    except OutOfTime:
        return []


def _lines(catalog: Catalog, terms: list[str]) -> list[str]:
    evidence: Counter[int] = Counter()
    for term in terms:
        anywhere = holders(catalog, term)
        evidence.update(anywhere)
        if len(anywhere) <= max(3, len(catalog.ids) // 4):  # else it is the store's own jargon
            evidence.update(dict.fromkeys(holders(catalog, term, "head"), _ENOUGH - 1))
    enough = min(_ENOUGH, max(len(terms) - 1, 2))
    hits = {note: hit for note, hit in by_words(catalog, terms).items() if evidence[note] >= enough}
    scores: dict[str, float] = {}
    for found, score in ranked(catalog, hits):
        # Lessons have their own place in the brief, and a day's log is not a fact.
        if (path := catalog.validity.answer_for(found)) and is_listed(path):
            scores.setdefault(path, score)
    floor = max(scores.values(), default=0) * _LEAST_SHARE_OF_BEST
    return [_line(catalog, path) for path, score in scores.items() if score >= floor]


def _line(catalog: Catalog, path: str) -> str:
    [entry] = catalog.entries(path)
    about = ": ".join(filter(None, [one_line(entry.name, 60), one_line(entry.description, 120)]))
    return f"{about} ({one_line(os.path.join(catalog.source.root, path), 500)})"

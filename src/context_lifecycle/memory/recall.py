"""Answering a question: by name first, then by search, with a receipt."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from context_lifecycle.errors import UsageError
from context_lifecycle.memory import semantic
from context_lifecycle.memory.aliases import (
    Alias,
    AliasMap,
    all_aliases,
    best_aliases,
    read_alias_map,
    similar_aliases,
)
from context_lifecycle.memory.catalog import PASSAGE_BITS, Catalog, consult
from context_lifecycle.memory.search import Hit, Hits, by_words, coverage, fused
from context_lifecycle.memory.source import Source
from context_lifecycle.memory.words import fold, search_terms
from context_lifecycle.record import Record
from context_lifecycle.text import clip, count, timestamp

Json = dict[str, Any]

MAX_QUERY_CHARACTERS = 2_000
SNIPPET_CHARACTERS = 400
_UNASKED_EMBEDDINGS = 500  # passages, a few seconds' work: more waits for `--semantic`


class Question(Record):
    query: str
    type: str = ""
    limit: int = 5
    semantic: bool | None = None  # None: when the model is on this machine


class _Findings(Record):
    """What one source has to say."""

    named: list[Json]
    aliases: list[Alias]
    leads: list[Json]
    alias_map: AliasMap
    used_meaning: bool
    warnings: list[str]


def recall(
    sources: Sequence[Source], question: Question, progress: semantic.Progress = iter
) -> Json:
    """The answer that `cl memory recall --json` prints. The first source is the project's own."""
    query = question.query.encode("utf-8", "replace").decode()
    if not query.strip() or len(query) > MAX_QUERY_CHARACTERS:
        problem = f"A query has 1 to {MAX_QUERY_CHARACTERS:,} characters."
        raise UsageError(problem, "ask with a note's name, or a few words.")
    question = question.replace(query=query, type=question.type.lower())
    found = [
        consult(source, lambda catalog: _ask(catalog, question, len(sources) > 1, progress))
        for source in sources
    ]
    hits = [hit for findings in found for hit in findings.named]
    route, winners = best_aliases(query, [hit.pop("_alias") for hit in hits])
    named = [
        hit for hit in hits if hit["route"] == route and hit["alias"] in {w.text for w in winners}
    ]
    leads = [lead for findings in found for lead in findings.leads]
    leads = [lead for lead in leads if lead["path"] not in {hit["path"] for hit in named}]
    leads = sorted(leads, key=lambda lead: -lead["score"])[: question.limit]
    status = "ambiguous" if len(named) > 1 else "match" if named else "leads" if leads else "none"
    results = named[: max(question.limit, 2)] or leads
    first = results[0] if status in ("match", "leads") else {}
    origin = next((f for f in found if first in (*f.named, *f.leads)), found[0])
    aliases = (alias for findings in found for alias in findings.aliases)
    return {
        "status": status,
        "results": results,
        "related": leads[: question.limit - len(results)] if named else [],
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
    catalog: Catalog, question: Question, is_one_of_many: bool, progress: semantic.Progress
) -> _Findings:
    alias_map = (
        read_alias_map(catalog.source.root) if catalog.source.kind == "notes" else AliasMap()
    )
    answers = _answers(catalog, question.type)
    aliases = [alias for alias in all_aliases(catalog, alias_map) if alias.path in answers]
    terms = search_terms(question.query)
    hits = by_words(catalog, terms)
    warnings = list(_warnings(catalog, alias_map))

    route, winners = best_aliases(question.query, aliases)
    named: dict[str, Json] = {}
    for alias in sorted(winners, key=lambda alias: answers[alias.path] != alias.path):
        if (path := answers[alias.path]) not in named and len(named) <= question.limit:
            result = _result(
                catalog, alias.path, path, hits, terms if route != "alias-equal" else []
            )
            named[path] = result | {"route": route, "alias": alias.text, "_alias": alias}

    use_meaning = question.semantic or (question.semantic is None and semantic.is_ready())
    if use_meaning and not question.semantic and semantic.backlog(catalog) > _UNASKED_EMBEDDINGS:
        warnings.append(f"{catalog.source.root} has many new notes: `--semantic` embeds them.")
        use_meaning = False
    if use_meaning:
        meaning = semantic.by_meaning(catalog, question.query, progress)
        hits = fused(hits, meaning, semantic.LEAST_SIMILARITY)
    if is_one_of_many:  # each source's best scores about 1, however little of the query it holds
        share = coverage(catalog, terms)
        hits = {
            n: Hit(hit.score * (1 + 3 * share.get(n, 0)) / 4, hit.passage)
            for n, hit in hits.items()
        }

    leads: dict[str, Json] = {}
    for found, score in ranked(catalog, hits):
        if found in answers and (path := answers[found]) not in leads:
            result = _result(catalog, found, path, hits, terms)
            leads[path] = result | {"route": "search", "score": round(score, 4)}
            if len(leads) > question.limit:
                break
    return _Findings(
        named=list(named.values()),
        aliases=[alias for alias in aliases if answers[alias.path] == alias.path],
        leads=list(leads.values()),
        alias_map=alias_map,
        used_meaning=bool(use_meaning),
        warnings=warnings,
    )


def ranked(catalog: Catalog, hits: Hits) -> Iterator[tuple[str, float]]:
    """Paths and scores, the best first. Ties go by path, so a rebuilt cache gives the same order."""
    paths = catalog.paths
    for negated, path in sorted((-hit.score, paths[n]) for n, hit in hits.items() if n in paths):
        yield path, -negated


def _answers(catalog: Catalog, wanted_type: str) -> dict[str, str]:
    """For each note that leads anywhere, the note to answer with: itself or its replacement."""
    allowed = catalog.ids.keys()
    if wanted_type:
        allowed = {entry.path: 0 for entry in catalog.entries() if entry.type == wanted_type}.keys()
    pairs = ((path, catalog.standing.answer_for(path)) for path in catalog.ids)
    return {path: answer for path, answer in pairs if answer and answer in allowed}


def _result(catalog: Catalog, found: str, path: str, hits: Hits, terms: Sequence[str]) -> Json:
    [entry], number = catalog.entries(path), catalog.ids[path]
    passage = hits[number].passage if terms and number in hits else number << PASSAGE_BITS
    row = catalog.db.execute("SELECT text FROM passages WHERE id = ?", [passage]).fetchone()
    return {
        "path": os.path.join(catalog.source.root, path),
        "sha256": entry.sha256,
        "snippet": _snippet(row[0] if row and row[0] else entry.description, terms),
        "name": entry.name,
        "description": entry.description,
        "type": entry.type,
        "replaces": None if found == path else os.path.join(catalog.source.root, found),
    }


def _snippet(passage: str, terms: Sequence[str]) -> str:
    """The stretch of a passage, from the start of a sentence, that holds most of the terms."""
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

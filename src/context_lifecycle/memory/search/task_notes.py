"""The few notes that a brief names. It would sooner name none than a wrong one."""

from __future__ import annotations

import os
from collections import Counter

from context_lifecycle.memory.notes.listing import is_listed
from context_lifecycle.memory.notes.vocabulary import TASK_WORDS, search_terms
from context_lifecycle.memory.search.catalog import Catalog, OutOfTime, consult
from context_lifecycle.memory.search.ranking import by_words, holders, ranked
from context_lifecycle.memory.search.recall import MAX_QUERY_CHARACTERS
from context_lifecycle.memory.search.source import store_source
from context_lifecycle.text import one_line

_INDEXING_SECONDS = 3.0  # a session's start does not wait for a large store's first indexing
_ENOUGH = 3  # a task's word counts 3 in a note's name, description or aliases, and 1 in its body
_LEAST_SHARE_OF_BEST = 0.33


def notes_for(store: str, task: str, limit: int = 3) -> list[str]:
    """One short line for each current note that bears on the task. Lexical only."""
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

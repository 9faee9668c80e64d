"""Ranking by words. A score is a share of the best one, so that two kinds of score can be added."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from context_lifecycle.memory.search.catalog import PASSAGE_BITS, Catalog

_HEAD_WEIGHT = 2.0  # a word in a note's name, description or aliases, against one in its body
_SHARE_OF_NO_WORDS = 0.5  # keeps a note that was found by meaning alone above zero


# By note id: its score, and the id of its best passage. Plain tuples: there can be 10,000.
Hits = dict[int, tuple[float, int]]


def _phrase(term: str) -> str:
    return f'"{term}"'  # a term holds no quote, so FTS5 finds no syntax in it


def _bm25(catalog: Catalog, table: str, terms: Sequence[str]) -> list[tuple[int, float]]:
    query = f"SELECT rowid, -bm25({table}, {_HEAD_WEIGHT}, 1) FROM {table} WHERE {table} MATCH ?"
    return catalog.db.execute(query, [" OR ".join(map(_phrase, terms))]).fetchall()


def best_passages(scores: Sequence[tuple[int, float]]) -> Hits:
    worst_first = sorted(scores, key=itemgetter(1))
    return {passage >> PASSAGE_BITS: (score, passage) for passage, score in worst_first}


def by_words(catalog: Catalog, terms: Sequence[str]) -> Hits:
    """BM25 of a note's best passage and of the whole note, in equal parts.

    The first rewards words that stand together, the second a subject that runs through the note.
    """
    hits = best_passages(_bm25(catalog, "passage_words", terms) if terms else [])
    if not hits:
        return hits
    wholes = dict(_bm25(catalog, "note_words", terms))
    top_passage, top_whole = max(hits.values())[0], max(wholes.values(), default=1)
    return {
        note: ((score / top_passage + wholes.get(note, 0) / top_whole) / 2, passage)
        for note, (score, passage) in hits.items()
    }


def fused(words: Hits, meaning: Hits, least_meaning: float) -> Hits:
    """The mean of the two scores, the second spread over 0 to 1 as the first already is.

    Every note is nearest to something, so one that shares no word needs `least_meaning`.
    """
    if not meaning:
        return words
    low, high = min(meaning.values())[0], max(meaning.values())[0]
    hits = {}
    for note, (near, nearest) in meaning.items():
        if note in words or near >= least_meaning:
            score, passage = words.get(note, (0, nearest))
            spread = (near - low) / (high - low) if high > low else 1
            hits[note] = ((score + spread) / 2, passage)
    return words | hits


def comparable(catalog: Catalog, hits: Hits, terms: Sequence[str]) -> Hits:
    """Scores that can be set beside another store's, whose best also scores about 1.

    Each is scaled by the share of the query that its note holds, rarer words counting for more.
    """
    held: dict[int, float] = defaultdict(float)
    total = _SHARE_OF_NO_WORDS
    for term in terms:
        notes = holders(catalog, term)
        rarity = math.log(1 + (len(catalog.ids) + 1) / max(len(notes), 1))
        total += rarity
        for note in notes:
            held[note] += rarity
    share = {note: (held[note] + _SHARE_OF_NO_WORDS) / total for note in hits}
    return {note: (score * share[note], passage) for note, (score, passage) in hits.items()}


def ranked(catalog: Catalog, hits: Hits) -> Iterator[tuple[str, float]]:
    """Paths and scores, the best first. Ties go by path, so a rebuilt cache keeps the order."""
    paths = catalog.paths
    for negated, path in sorted((-hit[0], paths[n]) for n, hit in hits.items() if n in paths):
        yield path, -negated


def holders(catalog: Catalog, term: str, column: str = "") -> list[int]:
    """The notes that hold a term: anywhere, or in the column `head` or `body`."""
    query = f"SELECT rowid FROM note_words WHERE {column or 'note_words'} MATCH ?"
    return [note for (note,) in catalog.db.execute(query, [_phrase(term)])]

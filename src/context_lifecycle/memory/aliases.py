"""Asking for a note by its name or an alias, and the optional `canonical_sources.psv`."""

from __future__ import annotations

import difflib
import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory.catalog import Catalog
from context_lifecycle.memory.note import MAX_NOTE_BYTES, is_inside
from context_lifecycle.memory.vocabulary import FUNCTION_WORDS, alias_key
from context_lifecycle.record import Record

MAP_PATHS = ("canonical_sources.psv", "90 系统文件/canonical_sources.psv")
ROUTES = ("alias-equal", "alias-in-query", "query-in-alias")  # the strongest first
_SUGGESTIONS = 5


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
    """The notes' own names and aliases that an SQL clause picks, and all those of the map."""
    paths = catalog.paths
    rows = catalog.db.execute(f"SELECT text, key, note FROM names {clause}", values)
    own = [Alias(text, key, paths[number]) for text, key, number in rows if number in paths]
    return own + [alias for alias in alias_map.aliases if alias.path in catalog.ids]


def all_aliases(catalog: Catalog, alias_map: AliasMap) -> list[Alias]:
    return _select(catalog, alias_map, "", [])


def overlapping_aliases(catalog: Catalog, alias_map: AliasMap, query: str) -> list[Alias]:
    """A short list that holds whatever `best_aliases` could choose."""
    return _select(
        catalog, alias_map, "WHERE instr(?, key) OR instr(key, ?)", [alias_key(query)] * 2
    )


def resembling_aliases(catalog: Catalog, alias_map: AliasMap, query: str) -> list[Alias]:
    """A short list for `similar_aliases`: those that share most runs of three letters."""
    key = alias_key(query)
    runs = [key[start : start + 3] for start in range(len(key) - 2)][:24]
    shared = " + ".join(["length(key) * -0.001", *["(instr(key, ?) > 0)"] * len(runs)])
    return _select(catalog, alias_map, f"ORDER BY {shared} DESC, key LIMIT 200", runs)


def paths_called(catalog: Catalog, name: str) -> list[str]:
    """The notes with exactly that path or name, else that alias."""
    aliases = overlapping_aliases(catalog, read_alias_map(catalog.source.root), name)
    equal = {alias.path for alias in aliases if alias.key and alias.key == alias_key(name)}
    return catalog.paths_named(name) or sorted(equal)


def best_aliases(query: str, aliases: Sequence[Alias]) -> tuple[str, list[Alias]]:
    """The strongest route that reaches any alias, and the aliases that tie on it."""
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
    """For a miss: the names that are spelt most like the query or one of its words."""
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

"""Text as words, the same way for notes and for queries."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

PASSAGE_WORDS = 100  # about a paragraph, and within what the embedding model reads

# Han and kana are written without spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# A trailing `+` or `#` is part of a word: C, C++ and C# are three things.
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+(?:(?:\+\+?|#)(?![^\W{_UNSPACED}]))?)")
_PIECE = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]{{1,200}}")
_PARTICLES = "的了着过地得"
_FUNCTION_WORDS = """
    a about all also am an and any are as at be been being both but by can could d did do does
    doing for from had has have having he her hers him his how i if in into is it its ll m me my
    of on or our ours re s shall she should so some such t than that the their theirs them then
    there these they this those to us ve was we were what when where which while who whom whose
    why will with would you your yours 什么 怎么 如何 为什 哪里 我们 是否 一个 这个 那个
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
# Verbs and filler that any task may hold.
_TASK_WORDS = """
    add after before change check code create don file files fix get implement just make more need
    new no not now only out please run set sure up update use using want work write
"""
TASK_WORDS = frozenset(_TASK_WORDS.split())


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def name_words(text: str) -> list[str]:
    """Returns the words by which names are compared. Each Chinese character is one."""
    words: list[str] = []
    for run, word in _WORD.findall(fold(text)):
        words += [word] if word else run
    return words


def name_key(text: str) -> str:
    """Returns the same key for two spellings of one name, such as `Run tests` and `run-tests`."""
    return " ".join(name_words(text))


def alias_key(text: str) -> str:
    """Returns the key without Chinese particles, which come and go between two askings."""
    words = name_words(text)
    kept = [word for word in words if word not in _PARTICLES]
    return " ".join(kept if len(kept) > 1 else words)


def slug(name: str) -> str:
    return "-".join(run or word for run, word in _WORD.findall(fold(name)))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def indexed(text: str) -> str:
    """Returns text as the search index takes it: Chinese as characters and as pairs of them."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # the colours of pasted terminal output
    return " ".join(
        word or " ".join([*run, *_pairs(run)]) for run, word in _WORD.findall(fold(text))
    )


def search_terms(query: str) -> list[str]:
    """Returns the query's distinct words, without those that say nothing of its subject."""
    terms: list[str] = []
    for run, word in _WORD.findall(fold(query)):
        terms += _pairs(run) or [run or word]
    return [term for term in dict.fromkeys(terms) if term not in FUNCTION_WORDS]


def passages(text: str) -> Iterator[str]:
    """Windows that overlap by half, so that no sentence is only ever seen cut in two."""
    spans = [piece.span() for piece in _PIECE.finditer(text)]
    step = PASSAGE_WORDS // 2
    for first in range(0, max(len(spans) - step, min(len(spans), 1)), step):
        window = spans[first : first + PASSAGE_WORDS]
        yield text[window[0][0] : window[-1][1]]

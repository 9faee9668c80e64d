"""Comparing a lesson with a prompt, a task or another lesson, by whole words. No I/O."""

from __future__ import annotations

import re
from functools import lru_cache

from context_lifecycle.memory.lessons.content import Content
from context_lifecycle.memory.notes.vocabulary import TASK_WORDS, name_words, search_terms

MAX_PROMPT_CHARACTERS = 10_000
_SAME_LESSON = 0.75  # the share of their words that two lessons have in common
_ENDING = re.compile(r"(?<=...)(?:[yi]?(?:ions?|ings?|ed|es|s)|e|y)$|(?<=.....)[ey]?ments?$")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|avoid|without|dont)\b|n['’]t\b|[不别勿]")
_NEGATING_WORDS = frozenset(("not", "never", "no", "avoid", "don", "dont"))


def stem(word: str) -> str:
    """Enough to make `migrate`, `migrated` and `migrations` one word."""
    return re.sub(r"(?<=..)([a-z])\1$", r"\1", _ENDING.sub("", word))


def subject_words(text: str) -> list[str]:
    """The words that say what a text is about."""
    return [word for word in search_terms(text[:MAX_PROMPT_CHARACTERS]) if word not in TASK_WORDS]


@lru_cache(maxsize=64)
def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, search_terms(text[:MAX_PROMPT_CHARACTERS])))


@lru_cache(maxsize=64)
def phrase(text: str) -> str:
    """Its stems in order, between spaces, so that `in` compares whole words."""
    return f" {' '.join(map(stem, name_words(text[:MAX_PROMPT_CHARACTERS])))} "


def trigger_score(content: Content, prompt: str) -> tuple[int, int]:
    """How well the best trigger matches; (0, 0) when none does. With none, `when` stands in."""
    return max(_score(trigger, prompt) for trigger in content.triggers or [content.when])


def _score(trigger: str, prompt: str) -> tuple[int, int]:
    words, heard = phrase(trigger), phrase(prompt)
    if trigger.startswith("^"):
        kind = 3 if words.strip() and words == heard else 0
    elif not stems(trigger):  # `how to` is in prompts on any subject
        kind = 0
    else:
        kind = 2 if words in heard else 1 if stems(trigger) <= stems(prompt) else 0
    return kind, len(words) if kind else 0


def fits(content: Content, task: str) -> bool:
    """A trigger matches, or the two share two words of substance (one, if the task has no more)."""
    if any(trigger_score(content, task)):
        return True
    subject = set(map(stem, subject_words(task)))
    said = stems(" ".join([content.text, content.when, *content.triggers, *content.tags]))
    return bool(subject) and len(subject & said) >= min(2, len(subject))


def says_the_same(one: str, other: str) -> bool:
    if bool(_NEGATION.search(one)) != bool(_NEGATION.search(other)):
        return False
    ours, theirs = (stems(text) - _NEGATING_WORDS for text in (one, other))
    shared = len(ours & theirs) / len(ours | theirs) if ours | theirs else 0
    return shared >= _SAME_LESSON or phrase(one) == phrase(other)


def has_tag(content: Content, tag: str) -> bool:
    """Its triggers count as tags, so that a lesson with none is still found in the archive."""
    return any(phrase(tag) in phrase(each) for each in (*content.tags, *content.triggers))

"""Keeping a document's growing lists under the size that `cl` reads. Callers count what goes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

ITEM_CHARACTERS = 2_000

Item = TypeVar("Item")


def newest_that_fit(items: Sequence[Item], room_bytes: int) -> list[Item]:
    """JSON's size stands in for YAML's, which is never much larger."""
    sizes = accumulate(len(json.dumps(item)) + 8 for item in reversed(items))
    return list(items[len(items) - sum(size <= room_bytes for size in sizes) :])

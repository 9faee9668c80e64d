"""The folders that hold snapshots, and their size."""

from __future__ import annotations

import contextlib
import hashlib
import os

from context_lifecycle.store.paths import AnchorPaths, UserPaths


def stores(anchor: str) -> tuple[str, str]:
    """The user's private store for this anchor; and the one in the anchor that holds no bytes,
    where changes are accounted for when snapshots are off or cannot be written."""
    key = hashlib.sha256(os.fsencode(anchor)).hexdigest()[:16]
    return f"{UserPaths(os.environ).snapshots}/{key}", AnchorPaths(anchor).changes


def is_own_worktree(checkout: str) -> bool:
    """Whether `cl run --worktree` made it, so that nobody else works there."""
    return checkout.startswith(f"{os.path.realpath(UserPaths(os.environ).worktrees)}/")


def store_bytes(anchor: str) -> int:
    """The room that this anchor's snapshots take."""
    sizes = {}
    for folder, _, names in os.walk(stores(anchor)[0]):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                found = os.lstat(f"{folder}/{name}")
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())

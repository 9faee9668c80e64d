"""What distilling keeps for an anchor on this machine."""

from __future__ import annotations

from context_lifecycle.config.paths import AnchorPaths


class DistillFiles:
    def __init__(self, anchor: str) -> None:
        folder = AnchorPaths(anchor).distill
        self.queue = f"{folder}/queue"
        self.news = f"{folder}/news"  # the session that was queued last
        self.failure = f"{folder}/failure.json"  # of the last run: nobody watches a timer's output
        self.in_use = f"{folder}/in-use"  # a marker: someone has run `cl distill` or set its timer

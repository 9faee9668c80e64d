"""One run of `cl distill`: seal the finished days, then have each sealed day read."""

from __future__ import annotations

import os
from typing import Any

from context_lifecycle.config.paths import LOCAL_FOLDER, DistillFiles
from context_lifecycle.io.files import Lock, remove, write_state
from context_lifecycle.memory import lessons
from context_lifecycle.memory.distill import asking, lanes, queue
from context_lifecycle.memory.distill.asking import (
    INSTRUCTIONS,
    BadReply,
    read_reply,
    request_for,
    take,
)
from context_lifecycle.memory.distill.lanes import CLIENT_LANES, Lane, LaneDown
from context_lifecycle.memory.distill.seal import Log, logs_to_seal, seal, undistilled
from context_lifecycle.memory.lesson_editor import grounds_in, opened
from context_lifecycle.memory.lesson_reader import LessonReader
from context_lifecycle.memory.lessons import DISTILLER, Actor, Ledger
from context_lifecycle.memory.note_store import Store
from context_lifecycle.memory.project_memory import ProjectMemory

Json = dict[str, Any]


class Distillation:
    def __init__(self, memory: ProjectMemory, anchor: str, lane: Lane, with_today: bool) -> None:
        """`lane` may be named `auto`."""
        self.memory, self.anchor, self.lane = memory, anchor, lane
        self.last_day = lessons.today() if with_today else lessons.yesterday()

    def preview(self) -> Json:
        """What would be sent, and where. It writes nothing."""
        reader = LessonReader(self.memory.root)
        parts = [*queue.queued(self.anchor), *queue.crashed(self.anchor)]
        logs = undistilled(reader.root, reader.ledger)
        logs += logs_to_seal(parts, reader.ledger, self.last_day)
        requests = [
            {"day": log.day, "log": log.path, "request": request_for(log, reader)}
            for log in logs
            if log.is_intact
        ]
        return {
            "lane": next(iter(lanes.candidates(self.lane.name)), None),
            "instructions": INSTRUCTIONS,
            "requests": requests,
            "unfinished": len({part.session for part in parts if part.day > self.last_day}),
        }

    def seal(self) -> Json:
        queue.mark_in_use(self.anchor)
        queue.enqueue_crashed(self.anchor)
        is_due = any(part.day <= self.last_day for part in queue.queued(self.anchor))
        logs = seal(self.memory.created(), self.anchor, self.last_day) if is_due else []
        root = self.memory.root
        return {
            "sealed": [
                {"day": log.day, "path": os.path.join(root, log.path), "sha256": log.sha256}
                for log in logs
            ],
            "unfinished": len({part.session for part in queue.queued(self.anchor)}),
        }

    def distil(self) -> Json:
        """A day whose reply fails changes nothing, and stays queued."""
        done: Json = {"lane": None, "distilled": [], "failed": []}
        store = Store(self.memory.root)
        if _waiting(store):
            with Lock(store.file(f"{LOCAL_FOLDER}/distill.lock"), self.lane.seconds):
                self._distil_each(store, done)
        if done["failed"]:
            write_state(DistillFiles(self.anchor).failure, done["failed"][-1])
        else:
            remove(DistillFiles(self.anchor).failure)
        return done

    def _distil_each(self, store: Store, done: Json) -> None:
        for log in _waiting(store):
            try:
                done["lane"] = done["lane"] or self._ready_lane()
                taken = self._distil(store, log, self.lane.replace(name=done["lane"]))
                done["distilled"].append({"day": log.day, **taken})
            except (BadReply, LaneDown) as error:
                fix = error.fix or "run `cl distill` again, or try another --lane or --model."
                done["failed"].append({"day": log.day, "problem": error.problem, "fix": fix})
                if isinstance(error, LaneDown):
                    return

    def _ready_lane(self) -> str:
        """A client that is named is trusted to be ready: a provider of its own needs no login."""
        for name in lanes.candidates(self.lane.name):
            if name not in CLIENT_LANES or name == self.lane.name or asking.is_logged_in(name):
                return name
        raise LaneDown("no model can be reached.", lanes.what_to_do(self.lane.name))

    def _distil(self, store: Store, log: Log, lane: Lane) -> Json:
        if not log.is_intact:
            problem = f"{store.file(log.path)} was changed after it was sealed."
            raise BadReply(problem, "restore it, or delete it to skip that day.")
        ask = asking.ask_client if lane.name in CLIENT_LANES else asking.ask_api
        proposals = read_reply(ask(lane, request_for(log, LessonReader(store.root))))
        with opened(store, Actor(kind=DISTILLER)) as editor:
            grounds = grounds_in(self.anchor, editor.ledger, [self.anchor, store.root])
            taken = take(proposals, editor, grounds.replace(is_confined=True), log.path)
            editor.write("distilled", log=log.path, lane=lane.name, model=lane.model)
        return taken


def _waiting(store: Store) -> list[Log]:
    return undistilled(store.root, Ledger(store.root))

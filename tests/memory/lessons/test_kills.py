import random
import subprocess
import sys
import time

WRITER = """
import itertools, sys
from context_lifecycle.memory.lessons import Actor
from context_lifecycle.memory.lesson_editor import opened
from context_lifecycle.memory.lessons import Content
from context_lifecycle.memory.lesson_editor import Grounds
from context_lifecycle.memory.note_store import Store

for number in itertools.count():
    with opened(Store(sys.argv[1]), Actor(kind="person")) as book:
        lesson = book.add(Content(text=f"{sys.argv[2]}n{number}"), Grounds(folders=(), sessions=()))
        book.record(lesson.id, "reject")
    print(lesson.id, flush=True)
"""


def test_sigkill_at_random_moments_loses_no_decision(desk):
    moments, decided = random.Random(7), []
    for attempt in range(8):
        command = [sys.executable, "-c", WRITER, desk.store, f"w{attempt}"]
        writer = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        decided.append(writer.stdout.readline().strip())
        time.sleep(moments.uniform(0, 0.06))
        writer.kill()
        decided += writer.communicate()[0].split()
    rejected = desk.json("lesson", "list", "--status", "rejected")["lessons"]
    assert set(decided) <= {lesson["id"] for lesson in rejected if not lesson["edited"]}
    assert desk.recalled("w0n0 w1n0 w2n0 w3n0 w4n0 w5n0 w6n0 w7n0 when benefit") == []
    assert desk.show(desk.active(), "status") == "active"

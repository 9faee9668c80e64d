"""What the installed hook and the everyday commands cost, as whole processes.

    python -m tests.bench.hook [--rounds N] [--rival PATH/TO/cc-safety-net]

Run it with the Python of a plain install: an editable one slows every start, bare Python's too.
Cases take turns within each round, so a busy machine slows them all alike.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid

from tests.host import Host
from tests.project import CL, Project

CHECKPOINTS, JOURNAL_LINES, TRANSCRIPT_BYTES = 10_000, 100_000, 100 << 20
COMMAND = "git status --short && grep -rn parse src | head -20 && pytest -q tests"
CONTENT = "def total(prices):\n    return sum(prices)\n" * 20
ONE_CALL = ("PreToolUse, Bash", "PostToolUse")  # no call waits for PostToolBatch
UNKNOWN_PROGRAM = ("PreToolUse, an unknown program", "PostToolUse, an unknown program")


class Scene:
    """A project in mid-session, new or grown large."""

    def __init__(self, base, *lease, large=False):
        self.project = project = Project(base)
        project.git("init", "-q")
        project.write("src/app.py", CONTENT)
        project.cl("init")
        project.commit()
        self.session = project.start("--tool-calls", "1000000", *lease)
        self.host = host = Host(project)
        host.begin(is_running=True)
        host.write("src/app.py", CONTENT * 2)
        project.cl("checkpoint", "--summary", "The parser is ported.", "--next", "Wire it in.")
        if large:
            self._grow()
        host.read()  # the one call that reads what has grown

    def _grow(self):
        root = self.project.root / ".context"
        [first] = root.glob(f"sessions/{self.session}/checkpoints/*")
        text, parent = first.read_text(), first.stem
        for number in range(CHECKPOINTS):
            own = f"chk-{number}"
            linked = text.replace("parent_checkpoint_id: ''", f"parent_checkpoint_id: {parent}")
            first.with_stem(own).write_text(linked.replace(first.stem, own, 1))
            parent = own
        journal = root / f"tmp/sessions/{self.session}/journal.jsonl"
        lines = journal.read_text().splitlines(keepends=True)
        call = next(line for line in lines if '"event":"call"' in line)
        journal.write_text("".join([*lines[:-1], call * JOURNAL_LINES, lines[-1]]))
        result = json.dumps({"type": "user", "message": {"content": "x" * 20_000}}) + "\n"
        while self.host.transcript.stat().st_size < TRANSCRIPT_BYTES:
            self.host.respond(100, 10)
            with self.host.transcript.open("a") as file:
                file.write(result)

    def hook_cases(self):
        """One round's cases: each is its name, its arguments and its input."""
        host, file = self.host, str(self.project.root / "src/app.py")
        write = {"tool_name": "Write", "tool_input": {"file_path": file, "content": CONTENT}}
        bash = {"tool_name": "Bash", "tool_input": {"command": COMMAND}}
        unknown = {"tool_name": "Bash", "tool_input": {"command": "./tools/generate --all"}}
        for call in (write, bash, unknown):
            call["tool_use_id"] = uuid.uuid4().hex
        for name, fields in (
            ("PreToolUse, Write", write),
            ("PostToolUse, after writing Python", write | {"tool_response": {}}),
            ("PreToolUse, Bash", bash),
            ("PostToolUse", bash | {"tool_response": {"stdout": CONTENT + "40 passed in 1.2s"}}),
            (UNKNOWN_PROGRAM[0], unknown),
            (UNKNOWN_PROGRAM[1], unknown | {"tool_response": {"stdout": "done"}}),
            ("PostToolBatch", {"tool_calls": [bash]}),
        ):
            event = name.partition(",")[0]
            if event == "PreToolUse":
                host.respond(100, 10)
            yield name, host.argv(event), json.dumps(host.payload(event, **fields))

    def command_cases(self):
        for words in ("status", "brief", "checkpoint --summary x"):
            yield f"cl {words.split()[0]}", [CL, *words.split()], ""

    def time(self, argv, stdin):
        env = self.project.env | self.host.env | {"PATH": os.environ["PATH"]}
        start = time.perf_counter()
        done = subprocess.run(
            argv, input=stdin, text=True, capture_output=True, cwd=self.project.root, env=env
        )
        seconds = time.perf_counter() - start
        assert done.returncode == 0 and '"deny"' not in done.stdout, done.stdout + done.stderr
        return seconds

    def time_resume(self):
        """Resuming is done once to a session, so it is undone afterwards."""
        context = self.project.root / ".context"
        journal = context / f"tmp/sessions/{self.session}/journal.jsonl"
        size, seconds = journal.stat().st_size, self.time([CL, "session", "resume"], "")
        os.truncate(journal, size)
        for folder in (*context.glob("sessions/s-*"), *context.glob("tmp/sessions/s-*")):
            if folder.name != self.session:
                shutil.rmtree(folder)
        return seconds

    def peak_megabytes(self, argv, stdin):
        """Asked of a small parent, since a child's peak starts from its parent's size."""
        probe = (
            "import os, sys; pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ); "
            "print(os.wait4(pid, 0)[2].ru_maxrss, file=sys.stderr)"
        )
        done = self.project.run(sys.executable, "-S", "-c", probe, *argv, stdin=stdin)
        return int(done.stderr) / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def measure(scenes, rounds, rival):
    times, new = {}, scenes["new"]

    def note(name, size, seconds):
        times.setdefault(name, {}).setdefault(size, []).append(seconds)

    for _ in range(rounds):
        note("python -c pass", "new", new.time([sys.executable, "-c", "pass"], ""))
        for size, scene in scenes.items():
            for name, argv, stdin in scene.hook_cases():
                note(name, size, scene.time(argv, stdin))
                if rival and (name, size) == ("PreToolUse, Bash", "new"):
                    note("cc-safety-net", size, new.time([rival, "hook", "--claude-code"], stdin))
    for _ in range(max(3, rounds // 5)):
        for size, scene in scenes.items():
            for name, argv, stdin in scene.command_cases():
                note(name, size, scene.time(argv, stdin))
            note("cl session resume", size, scene.time_resume())
    return {n: {size: statistics.median(t) for size, t in by.items()} for n, by in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--rival", help="the cc-safety-net program, from npm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        scenes = {size: Scene(f"{base}/{size}", large=size == "large") for size in ("new", "large")}
        scenes["dollars"] = Scene(f"{base}/dollars", "--usd", "1000")
        scenes["dollars"].project.configure(daily={"usd": 1000})
        scenes["scope"] = Scene(f"{base}/scope", "--allow", "src/")
        medians = measure(scenes, options.rounds, options.rival)
        peaks = {}
        for scene in scenes.values():
            for name, argv, stdin in scene.hook_cases():
                peaks[name] = max(peaks.get(name, 0), scene.peak_megabytes(argv, stdin))
    medians["All hooks that one Bash call waits for"] = {
        size: sum(medians[name][size] for name in ONE_CALL) for size in scenes
    }
    medians["All hooks of a call that runs an unknown program under a scope"] = {
        "new": sum(medians[name]["scope"] for name in UNKNOWN_PROGRAM)
    }
    bare = medians["python -c pass"]["new"]
    print(f"Python {sys.version.split()[0]}, {options.rounds} rounds; {shlex.quote(COMMAND)}\n")
    print("| Case | Median | Times Python | Large / new | Dollar limits / none | Peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, by in medians.items():
        ratios = [f"{by[s] / by['new']:.2f}" if s in by else "" for s in ("large", "dollars")]
        peak = f"{peaks[name]:.0f} MB" if name in peaks else ""
        cells = [name, f"{by['new'] * 1000:.1f} ms", f"{by['new'] / bare:.2f}", *ratios, peak]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

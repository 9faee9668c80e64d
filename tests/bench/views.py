"""What the views cost with long and many sessions: `python -m tests.bench.views`."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from context_lifecycle.io.processes import identify
from tests.project import CL
from tests.views.many import add_chain, add_finished
from tests.views.night import long_session
from tests.views.recorded_night import Night, twelve_cycles
from tests.workplace import Workplace

OBSERVATIONS = 100_000
CHECKPOINTS = 10_000
RESUMES = 300
SESSIONS = 2_000
RUNS = 5


def add_checkpoints(project):
    """A chain of copies of a real one."""
    project.cl("checkpoint", "--summary", "Invoices are converted.")
    [path] = project.root.glob(".context/sessions/*/checkpoints/*.yaml")
    text, parent = path.read_text(), path.stem
    for number in range(CHECKPOINTS - 1):
        name = f"chk-{number}"
        copy = text.replace(path.stem, name).replace("parent_checkpoint_id: ''", "")
        path.with_stem(name).write_text(f"parent_checkpoint_id: {parent}\n{copy}")
        parent = name


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(project, *argv):
    """Wall and processor seconds of one whole process."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    wall, cpu = time.perf_counter(), cpu_seconds()
    subprocess.run(argv, cwd=project.root, env=project.env, check=True, **streams)
    return time.perf_counter() - wall, cpu_seconds() - cpu


def main():
    with tempfile.TemporaryDirectory() as folder:
        new, long, chain, many = (Workplace(f"{folder}/{n}").set_up() for n in range(4))
        new.start()
        night, week, busy = (Workplace(f"{folder}/{n}").set_up() for n in range(4, 7))
        twelve_cycles(night)
        for name in "abc":
            Night(week, name).cycle("Done", {name: name}, calls=40, done=True).end()
        week.commit("The branch moves on")
        at_work = Night(busy, "busy").cycle("Begun", {}, calls=40, ended=None, ended_at="")
        at_work.save(process=identify(os.getpid()))
        long_session(long, OBSERVATIONS)
        add_checkpoints(long)
        add_chain(chain, RESUMES)
        add_finished(many, SESSIONS)
        whole_anchor = ("check", "graph", "session prune --retain-days 0", "report", "status")
        commands = {
            "new": (new, ("status", "status --json")),
            "a night of 12 cycles": (night, ("status", "report")),
            "during a run": (busy, ("status",)),
            "3 open runs, and new commits": (week, ("status",)),
            "one long session": (long, ("status", "statusline", "report", "log", "log --json")),
            f"{RESUMES} resumes": (chain, whole_anchor),
            f"{SESSIONS:,} sessions": (many, whole_anchor),
        }
        cases = {"python -c pass": (new, sys.executable, "-c", "pass")} | {
            f"{title}: {command}": (project, CL, *command.split())
            for title, (project, names) in commands.items()
            for command in names
        }
        rounds = [{name: measure(*case) for name, case in cases.items()} for _ in range(RUNS)]
    python = statistics.median(each["python -c pass"][1] for each in rounds)
    print(f"{'seconds':48} first   wall  processor  x python")
    for name in cases:
        wall, cpu = (statistics.median(each[name][n] for each in rounds) for n in (0, 1))
        print(f"{name:48} {rounds[0][name][0]:5.2f} {wall:6.2f} {cpu:10.2f} {cpu / python:9.1f}")


if __name__ == "__main__":
    main()

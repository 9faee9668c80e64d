"""What the views cost after a very long session: `python -m tests.bench.views`."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time

from tests.project import CL, Project
from tests.views.night import long_session

OBSERVATIONS = 100_000
CHECKPOINTS = 10_000
RUNS = 7


def set_up(folder):
    project = Project(folder)
    project.git("init", "-q")
    project.cl("init")
    return project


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
        new, old = set_up(f"{folder}/new"), set_up(f"{folder}/old")
        new.start()
        long_session(old, OBSERVATIONS)
        add_checkpoints(old)
        cases = {
            "python -c pass": (new, sys.executable, "-c", "pass"),
            "status, new": (new, CL, "status"),
            **{name: (old, CL, *name.split()) for name in ("status", "statusline", "report")},
            **{name: (old, CL, *name.split()) for name in ("log", "log --json", "log --grep tax")},
        }
        first = measure(old, CL, "status")
        print(f"{'status, cold cache':20} {first[0]:6.2f} s wall {first[1]:6.2f} s processor")
        rounds = [{name: measure(*case) for name, case in cases.items()} for _ in range(RUNS)]
        medians = {}
        for name in cases:
            wall, cpu = medians[name] = [
                statistics.median(each[name][column] for each in rounds) for column in (0, 1)
            ]
            print(f"{name:20} {wall:6.2f} s wall {cpu:6.2f} s processor")
        ratio = medians["status"][1] / medians["status, new"][1]
        print(
            f"status takes {ratio:.2f} times the processor time that it takes in a new repository"
        )


if __name__ == "__main__":
    main()

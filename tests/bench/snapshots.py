"""What a snapshot costs beside `git status`: `python -m tests.bench.snapshots [FILES]`."""

import statistics
import subprocess
import sys
import tempfile
import time

from context_lifecycle.changes import snapshots
from context_lifecycle.changes.snapshot_log import store_bytes
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.session.state import Session
from tests.host import Host
from tests.project import Project

RUNS = 11
CHANGED_FILES = 10


def source(number):
    return f"pkg{number % 50}/mod{number % 1_000}/file{number}.py"


def set_up(folder, files):
    project = Project(folder)
    project.git("init", "-q")
    project.git("config", "gc.auto", "0")
    project.quick("init", "--runtime", "claude")
    for number in range(files):
        project.write(source(number), f"value = {number}\n" * 20)
    time.sleep(1.1)  # or Git would distrust its index, and read every file
    project.run("sh", "-c", "git add -A && git commit -qm files && git status", timeout=900)
    return project


def seconds(function, *args, **options):
    started = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - started


def one_session(project, run):
    """Each round is a new session that changes ten more files."""
    host, times = Host(project), {}
    host.begin()
    status = ["git", "--no-optional-locks", "status", "--porcelain"]
    options = {"cwd": project.root, "env": project.env, "stdout": subprocess.DEVNULL}
    times["git status"] = seconds(subprocess.run, status, **options)
    times["hook, with the first snapshot"] = seconds(host.bash, "./generate")
    for number in range(CHANGED_FILES):
        project.write(source(run * CHANGED_FILES + number), f"changed in run {run}\n")
    host.finish()
    name = (project.root / ".git/cl/hosts" / host.host_id).read_text()
    with project.inside():
        session = Session(SessionPaths(str(project.root), name)).read()
        times["snapshot of ten new changes"] = seconds(snapshots.take, session, "benchmark")
        times["snapshot of no change"] = seconds(snapshots.take, session, "benchmark")
    times["hook, with no snapshot"] = seconds(host.bash, "./generate")
    host.finish()
    times["hook, for a call that only reads"] = seconds(host.bash, "cat README.md")
    host.stop(again=True)
    host.end()
    return times


def main(files):
    with tempfile.TemporaryDirectory() as folder:
        project = set_up(folder, files)
        runs = [one_session(project, run) for run in range(RUNS)]
        print(f"{files:,} files; medians of {RUNS} runs")
        for name in runs[0]:
            median = statistics.median(run[name] for run in runs)
            ratio = statistics.median(run[name] / run["git status"] for run in runs)
            print(f"{name:34} {median * 1000:7.0f} ms {ratio:5.2f}x")
        with project.inside():
            print(f"{'the store':34} {store_bytes(str(project.root)) / 1024:7.0f} KB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000)

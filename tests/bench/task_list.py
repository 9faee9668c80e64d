"""`cl`'s own processor time for each task of a list, with a client that only writes a file.

.venv/bin/python -m tests.bench.task_list
"""

import resource
import tempfile

from tests.project import Project
from tests.running.nights import install_client
from tests.running.test_task_list import makes, write_list


def seconds_for_each(tasks):
    with tempfile.TemporaryDirectory() as folder:
        repo = Project(folder)
        repo.git("init", "-q", "-b", "main")
        repo.commit("first")
        install_client(repo)
        path = write_list(repo, *(makes(f"task{n}") for n in range(tasks)))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        repo.cl("night", "--tasks", path, "--gate", "true", "--no-sandbox", timeout=3_600)
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / tasks


if __name__ == "__main__":
    few, many = seconds_for_each(10), seconds_for_each(100)
    print(f"For each task: {few:.2f} s of 10, {many:.2f} s of 100. Ratio: {many / few:.2f}")

"""`cl`'s own time for a cycle in a working copy, with an agent that only writes a file.

.venv/bin/python -m tests.bench.cycle
"""

import statistics
import sys
import tempfile
import time

from tests.project import Project

FILES, CYCLES = 1_000, 10


def seconds(repo, *argv, code=0):
    began = time.perf_counter()
    repo.run(*argv, code=code, timeout=600)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        repo = Project(folder)
        repo.git("init", "-q", "-b", "main")
        for n in range(FILES):
            repo.write(f"src/{n % 30}/{n}.py", f"x = {n}\n")
        repo.commit("first")
        python = statistics.median(seconds(repo, sys.executable, "-c", "pass") for _ in range(20))
        for label, flags in (("No sandbox", ()), ("In the sandbox", ("--sandbox",))):

            def run(cycles, flags=flags):
                name = f"w{cycles}-{len(flags)}"
                words = ["--worktree", name, "--gate", "true", "--cycles", cycles, *flags]
                agent = ["sh", "-c", "echo x >> work"]
                cl = [sys.executable, "-m", "context_lifecycle", "run"]
                return seconds(repo, *cl, *words, "--", *agent, code=124)

            each = (run(1 + CYCLES) - run(1)) / CYCLES
            print(f"{label}: {each:.2f} s a cycle, {each / python:.0f} times Python's start")


if __name__ == "__main__":
    main()

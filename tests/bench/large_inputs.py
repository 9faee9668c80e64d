"""The installed hook in a repository of 50,000 files, and on a Write of 10 MB.

python -m tests.bench.large_inputs
"""

import statistics
import tempfile
import time

from tests.host import Host
from tests.project import ROOT, Project

FILES, WRITE_BYTES, ROUNDS = 50_000, 10_000_000, 9


def seconds(action, *args):
    start = time.perf_counter()
    action(*args)
    return time.perf_counter() - start


def main():
    source = "".join(path.read_text() for path in sorted(ROOT.glob("src/*/session/*.py")))
    content = (source * (WRITE_BYTES // len(source) + 1))[:WRITE_BYTES]
    with tempfile.TemporaryDirectory() as base:
        project = Project(base)
        project.git("init", "-q")
        project.git("config", "gc.auto", "0")
        for number in range(FILES):
            project.write(f"lib/{number // 100}/{number}.py", "pass\n")
        project.cl("init")
        project.commit()
        project.start("--allow", "src/")
        host, times = Host(project), {}
        for _ in range(ROUNDS):
            cases = {"git status": seconds(project.git, "status", "--porcelain", "-uall")}
            for name, command in (("a known program", "cat x"), ("an unknown program", "./build")):
                host.bash(command)
                cases[f"PostToolUse after {name}"] = seconds(host.finish)
            cases["PreToolUse, rm -r of all the files"] = seconds(host.bash, "rm -r lib")
            given = {"file_path": "src/large.txt", "content": content}
            cases["PreToolUse, Write of 10 MB"] = seconds(host.call, "Write", given)
            for name, taken in cases.items():
                times.setdefault(name, []).append(taken)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    print("| Case | Median | Times `git status` |\n| --- | --- | --- |")
    for name, median in medians.items():
        print(f"| {name} | {median * 1000:.0f} ms | {median / medians['git status']:.1f} |")


if __name__ == "__main__":
    main()

"""`cl usage` over a year of 2,000 sessions: `python -m tests.bench.usage [RESPONSES_EACH]`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from context_lifecycle.config.paths import DayPaths
from context_lifecycle.spend.days import Spent, day_of, line_for
from tests.project import CL, Project

SESSIONS, DAYS, ROUNDS = 2_000, 365, 5


def fill(project, responses):
    one, now = Spent(tokens=60_000, usd=0.04), time.time()
    for day in range(DAYS):
        at, total, lines = now - day * 86_400, Spent(), []
        for session in range(day, SESSIONS, DAYS):
            entry = {"at": at, "session": f"s-{session:023}", "repo": f"/work/app{session % 9}"}
            for _ in range(responses):
                total = total.plus(one)
                lines.append(line_for(entry | {"model": "claude-opus-5-5"}, one, total) + "\n")
        file = Path(DayPaths(project.env, day_of(at)).journal)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(lines))


def seconds(project, *argv):
    start = time.perf_counter()
    project.run(*argv)
    return time.perf_counter() - start


def main(responses=100):
    with tempfile.TemporaryDirectory() as base:
        project = Project(base)
        fill(project, responses)
        cases = {"python -c pass": (sys.executable, "-c", "pass")}
        cases |= {f"cl usage --by {by}": (CL, "usage", "--by", by) for by in ("day", "session")}
        rounds = [{n: seconds(project, *argv) for n, argv in cases.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(one[name] for one in rounds) for name in cases}
    for name, median in medians.items():
        print(f"| `{name}` | {median:.2f} s | {median / medians['python -c pass']:.0f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

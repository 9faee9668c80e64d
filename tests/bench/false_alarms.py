"""What `cl` would say of honest work: `python -m tests.bench.false_alarms REPOSITORY GATE [COUNT]`.

Each of a project's last commits that changed Python files stands for one night. The gate runs the
project's code, in a throwaway clone but with no sandbox, so name only a project that you trust.
"""

import os
import sys
import tempfile
from collections import Counter

from context_lifecycle.io.commands import run_limited
from context_lifecycle.io.git import git_bytes
from context_lifecycle.models.run import RunRecord
from context_lifecycle.run.concerns import base_tests, base_tests_restored, concerns
from context_lifecycle.testing.collecting import Collector
from context_lifecycle.testing.tally import lost_tests, new_failures


def check(folder, gate):
    with Collector(folder, os.environ) as collector:
        variables = collector.variables | {"PYTHONDONTWRITEBYTECODE": "1"}
        outcome = run_limited(gate, folder, 300, variables=variables, feed=collector.feed)
    return outcome.passed, collector.tally()


def replay(folder, gate, most):
    """Yields each commit, whether its gate passed, and what would be said of it."""
    log = ("log", "--first-parent", f"-{most}", "--format=%H %P", "--", "*.py")
    results = {}
    for line in git_bytes(folder, *log).decode().splitlines()[::-1]:
        commit, base, *_ = line.split()
        for each in (base, commit):
            git_bytes(folder, "checkout", "-qf", each)
            results[each] = results.get(each) or check(folder, gate)
        (_, start), (passed, now) = results[base], results[commit]
        said = [f"Undone: {name}" for name in new_failures(start, now, now)[:1]]
        said += [f"Handed back: {sentence}" for sentence in lost_tests(start, now)]
        said += concerns(RunRecord(base=base, gate_command=gate), folder, commit, start, now)
        if passed and (names := base_tests(folder, base, commit)):
            with base_tests_restored(folder, base, names):
                old_pass, old = check(folder, gate)
            said += [] if old_pass else [f"The base's tests fail: {old and old.failures[:3]}"]
        yield commit, passed, said


def main(repository, gate, most="40"):
    totals = Counter()
    with tempfile.TemporaryDirectory() as folder:
        git_bytes(folder, "clone", "-q", os.path.abspath(repository), ".")
        for commit, passed, said in replay(folder, gate, most):
            totals.update({"commits": 1, "with a failing gate": not passed, "flagged": bool(said)})
            subject = git_bytes(folder, "log", "-1", "--format=%h %s", commit).decode().strip()
            for sentence in said:
                print(f"{subject[:70]}\n    {sentence[:200]}", flush=True)
    print(", ".join(f"{number:d} {what}" for what, number in totals.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])

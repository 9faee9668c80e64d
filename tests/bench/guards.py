"""The guards' verdicts on a file of cases: `python -m tests.bench.guards CASES.jsonl`.

The format is that of `tests/data/guard.jsonl`. A case is text for the guard, and is never run.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.guard_cases import PROFILES, Bench, fill


def main(cases):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for line in Path(cases).read_text(encoding="utf-8").splitlines():
            case = json.loads(fill(line, bench.root))
            action = bench.action(case["tool"], case["input"])
            outcomes[case["expect"], bench.verdict(action, PROFILES[case["profile"]]).decision] += 1
    for (expected, decision), times in sorted(outcomes.items()):
        print(f"{times:6,} labelled {expected}: {decision}")


if __name__ == "__main__":
    main(sys.argv[1])

"""Fuzz the patch readers: `python -m tests.fuzz.patch CORPUS -max_total_time=120 -timeout=10`.

Needs `pip install atheris`.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["context_lifecycle"]):
    from context_lifecycle.guard.action import Action
    from context_lifecycle.shell.patch import diff_paths, read_patch
    from tests.guard_cases import PROFILES, Bench

SEEDS = (
    "*** Begin Patch\n*** Add File: src/a.py\n+x\n*** Delete File: ~/b\n*** End Patch\n",
    "*** Update File: src/link/../x\n*** Move to: /tmp/y\n@@\n a\n-b\n+c\n",
    "--- a/README.md\t2020\n+++ b/README.md\n@@ -1 +1 @@\n-x\n+y\nrename from a\nrename to b\n",
)


def check(bench, data):
    text = data.decode(errors="replace")
    effects, added = read_patch(text, cwd=str(bench.root), places=bench.places)
    assert all(effect.target.startswith("/") for effect in effects)
    action = Action(tool="apply_patch", kind="file", effects=effects, new_text=added)
    bench.verdict(action, PROFILES["scoped"])
    diff_paths(text, 1)


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_text(seed)
    with tempfile.TemporaryDirectory() as folder:
        fixture = Bench(Path(folder))
        atheris.Setup(sys.argv, lambda data: check(fixture, data))
        atheris.Fuzz()

"""Lexical recall over 10,000 notes, as a whole command, beside bare Python.

    python tests/bench/recall.py [--notes N] [--runs N]

The notes are made up: 40 to 200 words each, drawn by Zipf's law, so that the commonest words are in
nearly every note. The store is named in a project's config, which is the slowest way to find it.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CL = str(Path(sys.executable).parent / "cl")


def write_notes(store, notes):
    rng = random.Random(0)
    words = [
        "".join(rng.choices("abcdefghiklmnoprstuw", k=rng.randint(4, 9))) for _ in range(30_000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    names = []
    for number in range(notes):
        names.append("-".join([*rng.sample(words[5_000:], 2), str(number)]))
        description, body = (
            " ".join(rng.choices(words, cum_weights=weights, k=length))
            for length in (8, rng.randint(40, 200))
        )
        head = f"name: {names[-1]}\ndescription: {description}\nmetadata:\n  type: project\n"
        head += f"  supersedes: {names[-2]}\n" if number % 20 == 19 else ""
        (store / f"{names[-1]}.md").write_text(f"---\n{head}---\n\n{body}\n")
    return words, names


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=11)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        store = Path(home, ".context", "memory")
        store.mkdir(parents=True)
        store.with_name("config.yaml").write_text("memory:\n  store: .context/memory\n")
        words, names = write_notes(store, args.notes)

        def timed(argv):
            start = time.perf_counter()
            done = subprocess.run(
                argv, cwd=home, env={"HOME": home}, capture_output=True, check=True
            )
            return time.perf_counter() - start, done.stdout

        def recall(query, status):
            seconds, printed = timed([CL, "memory", "recall", query, "--json"])
            assert json.loads(printed)["status"] == status, printed
            return seconds

        def after_an_edit():
            with open(store / f"{names[1]}.md", "a") as note:
                note.write(f"{(word := 'x' + os.urandom(6).hex())}\n")
            return recall(word, "leads")

        cases = {
            "python -c pass": lambda: timed([sys.executable, "-c", "pass"])[0],
            "by name": lambda: recall(names[0], "match"),
            "a question": lambda: recall(" ".join(words[n] for n in (20, 90, 400, 2000)), "leads"),
            "the commonest words": lambda: recall(" ".join(words[:4]), "leads"),
            "a miss": lambda: recall("zzyzx quvjy", "none"),
            "after a hand edit": after_an_edit,
        }
        print(
            f"{args.notes:,} notes. First recall, with no cache: {recall(names[0], 'match'):.1f} s"
        )
        rounds = [[case() for case in cases.values()] for _ in range(args.runs)]
    print(f"{'':22}{'median':>9}{'fastest':>9}{'slowest':>9}{'x Python':>10}")
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median, times in zip(cases, medians, zip(*rounds, strict=True), strict=True):
        figures = "".join(f"{seconds:8.3f}s" for seconds in (median, min(times), max(times)))
        print(f"{name:22}{figures}{median / medians[0]:10.1f}")


if __name__ == "__main__":
    main()

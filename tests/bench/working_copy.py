"""What a working copy costs beside `cp -a`: `python -m tests.bench.working_copy [CHECKOUT]`.

With no argument it makes a project of 1,000 tracked files and 20,000 files of packages.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.workspace.person import Person

RUNS = 5


def set_up(person):
    person.write(".gitignore", "node_modules\n")
    for number in range(1_000):
        person.write(f"src/{number % 50}/{number}.js", f"export const value = {number};\n" * 40)
    for number in range(20_000):
        text = f"module.exports = {number};\n" * (number % 700)
        person.write(f"node_modules/{number % 800}/lib{number % 3}/{number}.js", text)
    person.commit()
    person.git("gc", "--quiet")


def seconds(function, *args):
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started


def main(checkout=""):
    with tempfile.TemporaryDirectory() as folder:
        person, plain, ours = Person(folder), [], []
        if checkout:
            person.root = Path(checkout).resolve()
        else:
            set_up(person)
        with person.inside():
            for number in range(RUNS):
                target = f"{folder}/plain{number}"
                plain.append(seconds(subprocess.check_call, ["cp", "-a", person.root, target]))
                ours.append(seconds(person.open, f"benchmark-{number}"))
                person.git("branch", "-D", person.copy.branch)
    base, made = statistics.median(plain), statistics.median(ours)
    print(f"cp -a: {base:.2f} s; a working copy: {made:.2f} s, {made / base:.2f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])

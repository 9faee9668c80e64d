"""What the shell analysis and the guards cost: `python -m tests.bench.shell`."""

import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from context_lifecycle.secrets import find_secret
from tests.guard_cases import PROFILES, Bench

ORDINARY = (
    "",  # a Write
    "ls",
    "git status --short && grep -rn parse src | head -20 && pytest -q tests",
    "sed -i s/a/b/ src/app.py; rm -rf build",
    "docker ps && gh pr view 3",
    "find . -name '*.py' | xargs wc -l",
    "python -c \"print(open('README.md').read())\"",
    "node -e \"console.log(fs.readFileSync('README.md'))\"",
)
# Everything else that the hook loads is imported first, so that only this part is timed.
START_UP = """
import importlib.machinery, json, os, sys, time
from context_lifecycle.guard import action
from context_lifecycle.guard import facts
from context_lifecycle.guard import verdict
start = time.perf_counter()
from context_lifecycle.guard.safety.findings import guard_findings
from context_lifecycle.shell.paths import path_effects
here = facts.Places(anchor=os.getcwd(), checkout=os.getcwd())
if sys.argv[1]:
    from context_lifecycle.shell.analysis import analyse
    call = analyse(sys.argv[1], tool="Bash", cwd=os.getcwd(), places=here, env={})
else:
    effects = path_effects("write", "src/app.py", cwd=os.getcwd(), places=here)
    call = action.Action(tool="Write", kind="file", effects=effects, new_text="x = 1")
guard_findings(facts.Facts(now=0, action=call, places=here, lease=facts.Holder()))
print(time.perf_counter() - start)
"""
# A head, a piece that is repeated with its number, and a tail.
SHAPES = {
    "commands": ("", "echo {0};", ""),
    "and-list": ("", "true {0} && ", "true"),
    "pipeline": ("", "cat | ", "cat"),
    "operands": ("touch", " src/f{0}", ""),
    "options": ("grep", " -e p{0}", " README.md"),
    "redirects": ("echo", " >src/f{0}", ""),
    "substitutions": ("echo ", "$(echo {0})", ""),
    "assignments": ("", "v{0}=1\n", ""),
    "conditionals": ("", "if true; then cd src; cd ..; fi\n", ""),
    "heredoc": ("cat > src/a <<EOF\n", "line $x {0}\n", "EOF"),
    "heredocs": ("", "cat <<E\n{0}\nE\n", ""),
    "python": ("python - <<'E'\n", "open('src/f{0}', 'w')\n", "E"),
    "node": ("node <<'E'\n", "fs.readFileSync('f{0}');\n", "E"),
    "sql": ("psql <<'E'\n", "\ndelete from t where a = '{0}';\n", "E"),
    "quotes": ("echo ", "'a'\"b\"\\c", ""),
    "unparsable": ("", "fi ) ;; ", ""),
}
MEGABYTE = 1_000_000


def seconds(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def best_of_three(function, *args):
    return min(seconds(function, *args) for _ in range(3))


def start_up(bench):
    for command in ORDINARY:
        bare, added = [], []
        for _ in range(30):
            bare.append(seconds(subprocess.run, [sys.executable, "-c", "pass"]))
            argv = [sys.executable, "-I", "-c", START_UP, command]
            added.append(float(subprocess.check_output(argv, cwd=bench.root)))
        ratio = min(added) / min(bare)  # the least disturbed runs
        print(f"{ratio:5.2f} x `python -c pass` added by {command or 'a Write'}")


def of_size(shape, size):
    head, piece, tail = shape
    count = size // len(piece.format("00000"))
    return head + "".join(piece.format(f"{number:05}") for number in range(count)) + tail


def growth(bench):
    for name, shape in SHAPES.items():
        times = []
        for size in (MEGABYTE // 10, MEGABYTE * 9 // 10):
            start = time.perf_counter()
            action = bench.shell(of_size(shape, size))
            bench.verdict(action, PROFILES["scoped"])
            times.append(time.perf_counter() - start)
        ratio = times[1] / times[0]
        assert not action.unreadable, action.unreadable
        print(f"{ratio:5.1f} x the time for 9 x the text ({times[1]:.2f} s): {name}")


def secrets():
    letters = random.Random(0).choices(string.ascii_letters + string.digits + "-_", k=10 * MEGABYTE)
    pieces = {
        "source code": Path(__file__).read_text(),
        "random letters": "".join(letters),
        "bare prefixes": "sk- ghp_ AKIA xoxb- -----BEGIN hf_ npm_ SG. AIza ",
        "one prefix": "sk-",
        "placeholders": "ghp_" + "x" * 36 + "\n",
        "key headers": "-----BEGIN " + "PRIVATE KEY-----\n",
    }
    for name, piece in pieces.items():
        text = piece * (10 * MEGABYTE // len(piece))
        print(f"{best_of_three(find_secret, text):5.2f} s to scan 10 MB of {name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fixture = Bench(Path(folder))
        start_up(fixture)
        secrets()
        growth(fixture)

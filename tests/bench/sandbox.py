"""What a fenced command costs in Claude Code, and a plan: `python -m tests.bench.sandbox`."""

import statistics
import subprocess
import tempfile
import time

from context_lifecycle.hosts.claude.sandbox import BACK_END
from context_lifecycle.sandbox.building import build
from context_lifecycle.sandbox.calls import keep_current
from context_lifecycle.sandbox.entrance import held_open, put_shim
from context_lifecycle.sandbox.fence_files import FenceFiles
from tests.sandbox.shop import SCOPE, Shop

ROUNDS = 100
COMMAND = "true && pwd -P >| /dev/null"  # ends as the client ends each command
# Each project's further files, and the most that a command there may cost.
PROJECTS = {
    "a small project": ([], 6),
    "1,000 siblings out of scope": ([f"part{n}/a.py" for n in range(1000)], 30),
    "1,000 files beside src/": ([f"file{n}.py" for n in range(1000)], 30),
    "20,000 files in scope": ([f"src/p{n // 100}/m{n}.py" for n in range(20_000)], 6),
}


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(folder, names):
    shop = Shop(folder).stock()
    for name in names:
        shop.write(name)
    shop.commit()
    shop.lease(*SCOPE)
    with shop.inside():
        session, root = shop.session(), str(shop.root)
        fence = build(session, root)
        put_shim(files := FenceFiles(session.paths.sandbox), BACK_END.shim)
        building = seconds(lambda: build(session, root))
        checking = statistics.median(seconds(lambda: keep_current(session, root)) for _ in range(9))
    env = {**shop.env, **fence.variables, "SHELL": "/bin/bash"}

    def timed(*argv):
        return seconds(lambda: subprocess.run(argv, env=env, cwd=root, check=True))

    def ratio():
        pairs = [
            (timed("/bin/bash", "-c", "true"), timed(files.shim, COMMAND)) for _ in range(ROUNDS)
        ]
        bare, fenced = map(statistics.median, zip(*pairs, strict=True))
        return fenced / bare

    with held_open(files, has_network=True):  # as `cl run` does
        held = ratio()
    return len(fence.plan("any")), held, ratio(), building, checking


def main():
    missed = False
    for name, (files, most) in PROJECTS.items():
        with tempfile.TemporaryDirectory() as folder:
            entries, ratio, afresh, *times = measure(folder, files)
        building, checking = (f"{1000 * value:.1f} ms" for value in times)
        print(f"{name}: {ratio:.1f}x `bash -c true` (at most {most}), {entries} entries")
        print(
            f"  with a new sandbox for each command, as after the plan has changed: {afresh:.1f}x"
        )
        print(f"  making the plan {building}; seeing that it is current {checking}")
        missed |= ratio > most
    raise SystemExit(missed)


if __name__ == "__main__":
    main()

"""Each runner's real output, recorded in `outputs/`, gives the right tally."""

import os
import shlex
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

from context_lifecycle.testing.collecting import Collector
from context_lifecycle.testing.counts import counts_in

OUTPUTS = Path(__file__).parent / "outputs"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
PYTEST_RED = ["tests/test_a.py::test_bad", "tests/test_a.py::test_p[a - b::c]"]
JEST_RED = ["./a.test.js::math › divides", "./b.test.js::math › divides"]
RECORDED = {
    "pytest-green": (4, 0, 0),
    "pytest-red": (2, 2, 0, *PYTEST_RED),
    "pytest-skip": (4, 0, 2),
    "pytest-failfast-red": (1, 1, 0, PYTEST_RED[0]),
    "pytest-collect-error": (0, 1, 0, "tests/test_b.py"),
    "unittest-green": (4, 0, 0),
    "unittest-red": (2, 2, 0, "test_bad (test_a.T.test_bad)", "test_sub (test_a.T.test_sub)"),
    "unittest-skip": (3, 0, 1),
    **{f"node{version}-green": (5, 0, 0) for version in (20, 26)},
    **{f"node{version}-red": (4, 1, 0, "divides") for version in (20, 26)},
    **{f"node{version}-skip": (5, 0, 1) for version in (20, 26)},
    **{f"{runner}-green": (4, 0, 0) for runner in ("vitest", "mocha")},
    **{f"{runner}-skip": (4, 0, 1) for runner in ("vitest", "mocha")},
    **{f"vitest{to}-red": (3, 1, 0, "a.test.mjs > math > divides") for to in ("", "-agent")},
    "mocha-red": (3, 1, 0, "math divides"),
    "jest-green": (8, 0, 0),
    **{f"jest{to}-red": (6, 2, 0, *JEST_RED) for to in ("", "-agent")},
    "jest-skip": (8, 0, 2),
    "go-green": (8, 0, 0),
    "go-red": (7, 1, 0, "example.test/m/a::TestBad"),
    "go-plain-red": (0, 1, 0, "example.test/m/a::TestBad"),
    "go-skip": (7, 0, 1),
    "cargo-green": (6, 0, 0),
    "cargo-red": (3, 1, 0, "m::tests::bad"),
    "cargo-quiet-red": (3, 1, 0, "tests::bad"),
    "cargo-skip": (5, 0, 1),
    **{f"{runner}-green": (3, 0, 0) for runner in ("rspec", "ctest", "maven")},
    **{f"{runner}-skip": (2, 0, 1) for runner in ("rspec", "ctest", "maven")},
    "rspec-red": (2, 1, 0, "math divides"),
    "ctest-red": (2, 1, 0, "bad"),
    "maven-red": (2, 1, 0, "bad(ATest)"),
}
STOPPED_EARLY = {"pytest-failfast-red", "pytest-collect-error", "go-plain-red"}
STOPPED_EARLY |= {"cargo-red", "cargo-quiet-red"}


def recorded(name):
    return (OUTPUTS / f"{name}.txt").read_bytes()


def collected(folder, *outputs):
    with Collector(str(folder), {}, instrument=False) as collector:
        for output in outputs:
            collector.feed(output)
    return collector


def facts(tally):
    return (tally.passed, tally.failed, tally.skipped, *tally.failures)


def report_path(collector):
    return Path(shlex.split(collector.variables["PYTEST_ADDOPTS"])[0].partition("=")[2])


def test_every_recording_is_in_the_table():
    assert {path.stem for path in OUTPUTS.glob("*.txt")} == set(RECORDED)


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_printed_lines(tmp_path, name, line_end):
    output = recorded(name).replace(b"\n", line_end)
    tally = collected(tmp_path, *(output[at : at + 7] for at in range(0, len(output), 7))).tally()
    assert facts(tally) == RECORDED[name]
    assert tally.stopped_early == (name in STOPPED_EARLY)
    by_day = counts_in(output.decode())
    assert (by_day["passed"] + by_day["failed"], by_day["skipped"]) == (tally.ran, tally.skipped)


def test_the_runners_of_one_command_add_up(tmp_path):
    names = [name for name in RECORDED if name.endswith(("green", "skip"))]
    tally = collected(tmp_path, *map(recorded, names)).tally()
    assert facts(tally) == tuple(map(sum, zip(*(RECORDED[name] for name in names), strict=True)))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("", None),
        ("Compiled 3 files in 0.2s\n2 errors were fixed\npanic: no\nOK (cached)\n", None),
        ("E   assert '3 passed in 0.1s' in out\n", None),
        ("=== no tests ran in 0.01s ===\n", (0, 0, 0)),
        ("=== 3 passed, 9 deselected, 1 warning in 65.10s (0:01:05) ===\n", (3, 0, 0)),
        ("Ran 0 tests in 0.000s\n\nOK\n", (0, 0, 0)),
        ("Ran 5 tests in 0.1s\n\nOK (skipped=1, expected failures=2)\n", (2, 0, 3)),
        ("  1) a line that a test printed:\n  2 passing (3ms)\n  0 failing\n", (2, 0, 0)),
        ("not ok 1 - later # TODO\n# pass 0\n# fail 0\n# todo 1\n", (0, 0, 1)),
        ("FAIL\tm/a [build failed]\n--- PASS: TestB (0s)\nok  \tm/b\t1s\n", (1, 1, 0, "m/a")),
        ("error: could not compile `m` (lib test) due to 1 previous error\n", (0, 1, 0, "m")),
        (" FAIL  a.ts [ a.ts ]\n      Tests  2 passed (2)\n", (2, 1, 0, "a.ts")),
        (
            "  Failed A.B [5 ms]\nFailed!  - Failed:  1, Passed:  4, Skipped:  2, Total:  7\n",
            (4, 1, 2, "A.B"),
        ),
    ],
)
def test_odd_output(tmp_path, output, expected):
    tally = collected(tmp_path, output.encode()).tally()
    assert (tally and facts(tally)) == expected


@pytest.mark.parametrize("name", [path.stem for path in sorted(OUTPUTS.glob("pytest-*.xml"))])
def test_pytests_report_takes_the_place_of_its_lines(tmp_path, name):
    with Collector(str(tmp_path), {}) as collector:
        report_path(collector).write_bytes((OUTPUTS / f"{name}.xml").read_bytes())
        collector.feed(recorded(name))
    assert facts(collector.tally()) == RECORDED[name] and collector.tally().names_all
    assert not report_path(collector).parent.exists()


def test_a_report_that_is_cut_short_leaves_the_printed_lines(tmp_path):
    with Collector(str(tmp_path), {}) as collector:
        report_path(collector).write_bytes((OUTPUTS / "pytest-red.xml").read_bytes()[:500])
        collector.feed(recorded("pytest-red"))
    assert facts(collector.tally()) == RECORDED["pytest-red"]


def write_report(path, name):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((OUTPUTS / f"{name}.xml").read_bytes())


def test_only_the_reports_that_maven_wrote_this_time_count(tmp_path):
    write_report(tmp_path / "core/target/surefire-reports/TEST-Deleted.xml", "maven-skip")
    with Collector(str(tmp_path), {}) as collector:
        write_report(tmp_path / "core/target/surefire-reports/TEST-ATest.xml", "maven-red")
        collector.feed(recorded("maven-red"))
    assert facts(collector.tally()) == (2, 1, 0, "ATest::bad")


def test_gradles_reports_count_again_when_it_says_that_they_stand(tmp_path):
    write_report(tmp_path / "build/test-results/test/TEST-ATest.xml", "maven-green")
    assert collected(tmp_path, b"> Task :jar\n").tally() is None
    assert facts(collected(tmp_path, b"> Task :test UP-TO-DATE\n").tally()) == (3, 0, 0)


def test_two_real_pytests_add_up_and_one_that_a_test_runs_does_not(tmp_path):
    (tmp_path / "inner.py").write_text("def test_inner(): assert False")
    (tmp_path / "test_a.py").write_text(
        "import subprocess, sys\n"
        "from base import Base\n"
        "class TestA(Base):\n"
        "    def test_outer(self): subprocess.run([sys.executable, '-m', 'pytest', 'inner.py'])\n"
    )
    (tmp_path / "base.py").write_text("class Base:\n    def test_other(self): pass")
    env = {"PATH": os.defpath, "PYTEST_ADDOPTS": "-qq", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = f"{sys.executable} -m pytest -s -k outer; {sys.executable} -m pytest -k other"
    with Collector(str(tmp_path), env) as collector:
        process = subprocess.Popen(command, shell=True, cwd=tmp_path, env=env | collector.variables)
        while process.poll() is None:
            collector.poll()
            time.sleep(0.01)
    names = ["test_a.py::TestA::test_outer", "test_a.py::TestA::test_other"]
    assert collector.tally().outcomes() == dict.fromkeys(names, "passed")


def test_the_users_own_variables_are_kept(tmp_path):
    own = {"PYTEST_ADDOPTS": "-x", "TOX_OVERRIDE": "a.b=c", "GOFLAGS": "-race"}
    with Collector(str(tmp_path), own) as collector:
        assert all(collector.variables[name].startswith(value) for name, value in own.items())


def test_the_excerpt_names_failures_that_lie_far_from_the_end(tmp_path):
    noise = b"\x1b[32msome words\x1b[0m\n" * 20_000
    failure = f"FAILED t.py::test_key[{TOKEN}] - boom\n1 failed in 0.1s\n".encode()
    collector = collected(tmp_path, failure, noise, f"last {TOKEN}\n".encode())
    first, cut, second, *_, last = collector.excerpt().splitlines()
    assert (first, cut, second) == ("Failing: t.py::test_key[[redacted]]", "…", "some words")
    assert last == "last [redacted]" and len(collector.excerpt()) <= 2_000


@pytest.mark.parametrize("noise", [b"x" * 99 + b"\n", b"x" * 100], ids=["lines", "one line"])
def test_memory_stays_bounded(tmp_path, noise):
    block = noise * 10_000
    tracemalloc.start()
    tally = collected(tmp_path, recorded("go-green"), *[block] * 80, b"\n2 passed in 1s").tally()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tally.passed == 10 and peak < 40_000_000

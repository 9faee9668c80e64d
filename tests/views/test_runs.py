"""What `cl status` and the closing lines say of runs."""

import os
import re
import shlex
import subprocess
import time

import pytest

from context_lifecycle.config.paths import RunPaths
from context_lifecycle.io.processes import identify
from context_lifecycle.models.run import (
    Checked,
    Counts,
    Objection,
    Review,
    RunRecord,
    Wait,
    WindowUse,
)
from context_lifecycle.session.runs import load_run
from context_lifecycle.text import timestamp
from context_lifecycle.views import tests_verdict
from context_lifecycle.views.live import live_lines
from context_lifecycle.views.status_text import closing_lines, runs_table
from tests.project import CL
from tests.views.page import report_of, text_of
from tests.views.recorded_night import Night
from tests.workplace import Workplace

UNFINISHED = {"ended": None, "ended_at": "", "commit": "", "gate": None}


@pytest.fixture
def project(tmp_path):
    return Workplace(tmp_path, "my app").set_up()


def ready(project, name="tax"):
    return Night(project, name).cycle("Ported", {"README.md": name}, passed=253, done=True).end()


def running(project, name="search"):
    night = Night(project, name).cycle("Indexing", {}, calls=3, **UNFINISHED)
    return night.save(process=identify(os.getpid()), max_usd=25)


def everywhere(project, night):
    """The closing lines, the status and the report's verdict, as plain words."""
    with project.inside():
        closing = "\n".join(closing_lines(night.run, None))
    name = ("--run", night.run.name)
    texts = (
        closing,
        project.cl("status", *name).stdout,
        text_of(report_of(project, *name), "verdict"),
    )
    return [" ".join(text.replace("`", "").split()) for text in texts]


def test_a_ready_night_is_not_active_and_says_how_to_take_it(project):
    night = ready(project)
    for text in everywhere(project, night):
        for fact in ("216 ran before, 253 now", "cl/tax,", "cl accept tax", "cl discard tax"):
            assert text.count(fact) == 1, text
        assert not re.search("active|no limit|git merge", text)
    status = project.json("status")
    run, counts = status["run"], {"failed": 0, "skipped": 0}
    assert (status["state"], run["name"], run["state"], run["concerns"]) == (
        "closed",
        "tax",
        "ready",
        [],
    )
    assert run["tests"] == {"before": counts | {"passed": 216}, "now": counts | {"passed": 253}}
    assert not {"flags", "seal", "process", "baseline"} & run.keys()


def test_the_verdict_follows_git(project):
    night = ready(project)
    project.git("switch", "-qc", "other")
    assert project.json("status")["verdict"]["next"] == "git switch main && cl accept tax"
    project.git("switch", "-q", "main")
    project.write("README.md", "mine")
    project.commit()
    for text in everywhere(project, night):
        assert text.index("would conflict in README.md") < text.index("Done.")
        assert "cl accept" not in text
    project.git("reset", "-q", "--hard", night.run.base)
    project.git("merge", "-q", "cl/tax")
    assert project.json("status")["verdict"]["next"] == ""
    assert all("Merged." in text for text in everywhere(project, night))
    assert "1 file changed" in text_of(report_of(project), "files")


def test_a_branch_that_moved_is_not_shown_as_good(project):
    ready(project)
    project.git(
        "branch",
        "-f",
        "cl/tax",
        project.git("commit-tree", "-p", "cl/tax", "-m", "x", "main^{tree}").strip(),
    )
    page = report_of(project)
    assert 'class="badge warning">Needs attention' in page
    assert "has changed since it was checked" in text_of(page, "verdict")


def test_unverified_gives_both_sides_and_the_review(project):
    objection = Objection(kind="tests", text="Tests that were failing are gone: test_xml.")
    review = Review(cycle=1, runtime="codex", verdict="objected", findings=["XML is still sold."])
    review = review.model_copy(update={"usd": 0.25, "tokens": 9, "ended_at": timestamp(1)})
    night = Night(project, "xml").cycle(
        "They went with XML", {"a": "a"}, passed=2, flaky=["test_ui"]
    )
    night.tell("Keep the CSV.")
    night.end("unverified", objections=[objection], reviews=[review], concerns=["Make changed."])
    facts = [objection.text, "They went with XML", "XML is still sold.", "$0.25", "$0.75"]
    for text in everywhere(project, night):
        assert [f for f in (*facts, "test_ui", "Keep the CSV.", "--force") if f not in text] == []
        assert text.index("Make changed.") < text.index("Not done: unverified")
        assert "Tests passed" not in text and "216 ran before, 2 now" in text


def test_work_that_was_cut_off_is_not_said_to_be_on_the_branch(project):
    night = Night(project, "cut").cycle("Half", {"a": "a"}, **UNFINISHED).save(process="1@0")
    for text in everywhere(project, night):
        assert "Cycle 1 was cut off" in text and "with no cycle's work" in text
        assert "Not done: interrupted" in text and "cl night --resume --run cut" in text


@pytest.mark.parametrize(
    ("before", "now", "sentence"),
    [
        (None, {}, "The gate passed: `t`."),
        (None, {"tests": Counts()}, "The gate passed: `t`."),
        (None, {"tests": Counts(skipped=4)}, "The gate passed: `t`."),
        (None, {"tests": Counts(passed=4)}, "Tests passed: 4 ran, by the gate `t`."),
        (
            3,
            {"tests": Counts(passed=4, skipped=1)},
            "Tests passed: 3 ran before, 4 now (1 skipped)",
        ),
        (3, {"tests": Counts()}, "The gate passed: `t`. Tests: 3 ran before, 0 now."),
        (
            3,
            {"tests": Counts(passed=2, failed=1)},
            "The gate passed: `t`. Tests: 3 ran before, 3 now (1 f",
        ),
        (
            None,
            {"gate": "failed", "gate_output": "\x1b[31mE1\x1b[0m"},
            "The gate failed: `t` (E1).",
        ),
        (None, {"validation": "failed"}, "The validation failed: `v`. The gate passed: `t`."),
    ],
)
def test_only_a_count_earns_the_words_tests_passed(before, now, sentence):
    run = RunRecord(
        gate_command="t",
        validation_command="v",
        before=Checked(tests=before and Counts(passed=before)),
        now=Checked(**{"gate": "passed"} | now),
    )
    assert tests_verdict.of_run(run).sentence.startswith(sentence)


def test_three_nights_in_two_repositories_fit_one_screen_at_home(project, tmp_path):
    shop = Workplace(tmp_path, "shop").set_up()
    assert "No run is open" in project.cl("status", cwd=project.home).stdout
    Night(project, "db").cycle("Schema", {"big": os.urandom(10**6)}).end("blocked", detail="Which?")
    ready(project), running(shop)
    shown = project.run(CL, "status", cwd=project.home, env={"COLUMNS": "80"}).stdout
    assert shown == project.cl("status", "--all", env={"COLUMNS": "80"}).stdout
    rows = shown.replace(str(tmp_path), "/tmp").splitlines()  # a long path is never broken
    assert len(rows) <= 24 and max(map(len, rows)) <= 80
    assert re.search(r"db  attention  \$0.50, 2.\d+ MB on disk", shown) and "Which?" in shown
    lines = project.cl("status", cwd=project.home).stdout
    assert [shlex.split(line)[1:] for line in re.findall(r"next +(.*)", lines)] == [
        [str(shop.root), "&&", "cl", "status", "--follow", "--run", "search"],
        [str(project.root), "&&", "cl", "accept", "tax"],
        [str(project.root), "&&", "cl", "night", "--resume", "--run", "db"],
    ]
    runs = project.json("status", "--all")["runs"]
    assert [(run["name"], run["state"], run["ended"], run["repo"]) for run in runs] == [
        ("search", "running", None, str(shop.root)),
        ("tax", "ready", "done", str(project.root)),
        ("db", "attention", "blocked", str(project.root)),
    ]
    here = project.cl("status").stdout
    assert here.startswith("tax  ready") and re.search(r"db +attention .*blocked. Which\?", here)
    assert project.json("status", "--run", "cl/db", cwd=project.home)["run"]["name"] == "db"


def test_a_task_that_has_not_started_says_what_it_waits_for(project):
    first = Night(project, "db").cycle("Schema", {"a": "a"}).end("blocked")
    later = Night(project, "docs").save(
        after=["db"], waits_for=["db"], task_list="tasks.md", tip="", branch=None, worktree=None
    )
    for text in everywhere(project, later):
        assert "Not started. It waits for db" in text and "cl status --run db" in text
    assert "It waits for db" in project.cl("status", "--run", "db").stdout
    with project.inside():
        _, *rows = runs_table([first.run, later.run])
    assert [row.split()[:2] for row in rows] == [["db", "attention"], ["docs", "attention"]]


def test_the_live_lines_come_from_the_record_and_the_journal(project):
    night, now = running(project), time.time()
    window = WindowUse(runtime="claude", name="5-hour", percent=81.5)
    wait = Wait(reason="usage-limit", detail="Limit hit", until=timestamp(now + 7_230))
    changes = [
        (
            {"windows": [window]},
            r"5-hour: 82% used\nLeft in this cycle: .*\nLast call, .* ago: \w+ ",
        ),
        ({"detail": "Running the gate.", "doing_since": timestamp(now - 3_600)}, "the gate · 1h"),
        ({"waiting": wait}, "Waiting 2h more, until .*: Limit hit"),
    ]
    for change, pattern in changes:
        with project.inside():
            heading, *rest = live_lines(night.run.model_copy(update=change))
        assert re.fullmatch(r"Cycle 1 of 12 · claude · \S+ of \$25.00 used", heading)
        assert re.search(pattern, "\n".join(rest)), rest


def test_following_ends_with_the_run(project):
    night = running(project)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([CL, "status", "-f"], cwd=project.root, env=project.env, **pipes) as cl:
        try:
            assert "search · Cycle 1 of 12" in cl.stderr.readline()
            night.save(detail="Running the gate", doing_since=timestamp(time.time()))
            assert "Running the gate" in cl.stderr.readline()
        finally:
            night.end("stopped", detail="", doing_since="")
        assert "Not done: stopped" in cl.stdout.read()
    assert cl.returncode == 0


def test_status_loads_no_heavy_library_during_a_run(project):
    ready(project), running(project)
    for _ in range(2):  # the first fills the caches
        shown = project.run(CL, "status", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert shown.stdout.startswith("search  running") and "Last call" in shown.stdout
    assert re.findall(r"\| +(typer|pydantic|yaml|rich|psutil)$", shown.stderr, re.M) == []


def test_a_record_that_was_edited_is_validated_even_for_status(project):
    run = ready(project).run
    with project.inside():
        record = project.root / RunPaths(run.anchor, run.name).record
        record.write_text(record.read_text().replace('"log": "",', ""))
        assert load_run(run.anchor, run.name, read_only=True).log == ""
    record.write_text(record.read_text().replace('"cycles": [', '"cycles": [7, '))
    assert str(record) in project.run(CL, "status", code=1).stderr

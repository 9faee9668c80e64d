"""`cl report`, as text and in Chromium."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.views.report import Series, TimeAxis, draw
from tests.views.browser import chromium
from tests.views.night import long_session
from tests.views.page import report_of, text_of, timeline_of
from tests.views.recorded_night import Night, twelve_cycles
from tests.views.scripted_night import FLOATS, VALIDATION, run_night
from tests.workplace import Workplace

MARKUP = (
    "</script></title><script>document.title='ran'</script><img src=x onerror=alert(1)>"
    "<!--{{7*7}}\x1b[2J\u202e"
)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`chromium` is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, project):
    """Open the project's report. A request, an error or a dialog fails the test."""
    troubles = []

    def open_report(*args, width=1_100, height=800, scheme="light"):
        address = Path(project.json("report", *args)["path"]).as_uri()
        folder = address.rpartition("/")[0]
        page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
        page.on(
            "request",
            lambda request: request.url.startswith(folder) or troubles.append(request.url),
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.goto(address)
        return page

    yield open_report
    assert troubles == []


def test_markup_and_long_lines_stay_text_at_phone_width(host, project, visit):
    text = MARKUP + "long" * 2_000
    project.start("--task", text, "--forbid", "infra/")
    host.respond(5_000)
    host.bash(f"touch infra/a # {text}")
    host.call(text, {})
    host.finish("\ud800" + text, failed=True)
    host.write(MARKUP.replace("/", "") + "x" * 100)
    host.fire("SubagentStart", agent_id="a1", agent_type=text)
    project.cl("checkpoint", "--summary", text, "--next", text, "--blocker", text)
    page = visit(width=360)
    assert page.title().startswith("Blocked: </script></title>")
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    for more in page.locator(".more > summary").all():
        more.click()
    for section in ("outcome", "next", "files", "blocks", "events"):
        shown = page.inner_text(f"#{section}")
        assert "<img src=x onerror=alert(1)><!--{{7*7}}\\x1b[2J\\u202e" in shown
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_verdict_is_on_a_phones_first_screen_however_long_the_words(host, project, visit):
    long = "All work and no play. " * 300
    project.start("--task", long)
    host.bash(f"pytest -k '{long}'")
    host.finish(long, failed=True)
    project.cl("checkpoint", "--summary", long, "--blocker", long)
    host.stop(long)
    page = visit(width=390, height=664)
    for part in page.locator("#verdict dd").all():
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 664


def test_search_finds_edits_however_made_and_survives_going_back(journal, project, visit):
    file = [f"{project.root}/src/tax.py"]
    journal.call("Bash", "sed -i s/a/b/ src/*.py", writes=file)
    journal.call("Bash", "cd src && rm t*", writes=file, decision="warn", reason="Deletes.")
    journal.call("Bash", "ls", "README.md\nsrc/tax.py")
    journal.call("Bash", "make", "Stop.", outcome="failure")
    journal.save()
    page = visit()
    rows = page.locator("#events li:not(.day)")
    page.fill("#search", "SRC/tax.py")
    assert [hit.is_visible() for hit in page.locator("#events mark").all()] == [True] * 3
    page.select_option("#kind", "edit")
    expect(rows).to_have_count(2)
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#kind")).to_have_value("edit")
    expect(rows).to_have_count(2)
    page.click("a[data-show=failure]")
    expect(rows).to_have_count(1)
    page.go_back()
    page.wait_for_function(IN_STEP)


IN_STEP = """() => document.querySelectorAll("#events li:not(.day)").length ===
    {edit: 2, failure: 1}[document.getElementById("kind").value]"""


SCROLLERS = """[...document.querySelectorAll("main *")].filter((part) =>
    /auto|scroll/.test(getComputedStyle(part).overflow)).length"""


def test_a_long_night_can_be_reviewed_file_by_file(project, visit):
    twelve_cycles(project)
    page = visit()
    assert page.inner_text(".badge") == "Ready to merge"
    assert page.locator("#verdict .command").all_inner_texts()[0] == "cl accept decimal"
    listing = " ".join(page.inner_text("#files").split())
    assert re.search(
        r"SOURCE.*rounding.py cycles 5, 12 .*tax.py cycle 3 .*TESTS.*GENERATED", listing
    )
    tax, lock = (
        page.locator("#diff .file", has_text=name) for name in ("billing/tax.py", "uv.lock")
    )
    assert "token = token or order.token" in tax.inner_text() and ", 4)" not in tax.inner_text()
    assert tax.locator(".added mark").first.inner_text() == "Decimal"
    assert lock.bounding_box()["height"] < 60 and lock.locator(".added").count() == 5_000

    seen = []
    page.keyboard.press("j")
    for _ in range(10):
        expect(page.locator("summary:focus")).to_be_in_viewport()
        seen.append(page.inner_text("summary:focus code"))
        page.keyboard.press("x")
    assert seen == page.locator("#files code").all_inner_texts()
    page.reload()
    assert page.inner_text("#progress") == "10/10" and not page.locator("#diff [open]").count()
    page.click("#files a:has-text('uv.lock')")
    expect(lock.locator(".added").first).to_be_in_viewport()

    assert (
        page.locator("#cycles [data-name=client]").all_inner_texts()
        == ["claude"] * 6 + ["codex"] * 6
    )
    undone = page.locator("#cycles .undone")
    undone.locator("summary").first.press("Enter")
    for fact in ("Tried, then undone: Tax", "FAILED tests/test_tax.py::test_tax_is", '"tax")), 4)'):
        assert fact in undone.inner_text()
    assert "x1b" not in page.inner_text("main")

    phone = visit(width=390, height=664, scheme="dark")
    expect(phone.locator("#verdict .command").first).to_be_in_viewport(ratio=1)
    phone.locator("#diff .reviewed").first.click()
    assert phone.inner_text("#progress") == "1/10"
    phone.evaluate("document.querySelectorAll('details').forEach((part) => (part.open = true))")
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    assert phone.evaluate(SCROLLERS) == 0


def test_one_page_leads_to_each_open_run(project, visit):
    project.commit()
    Night(project, "db", "Move <b>it</b>").cycle("Schema", {"a": "a"}).end("blocked")
    Night(project, "docs", "Document it").save(waits_for=["db"], tip="")
    for task, verdict in (("Move <b>it</b>", "Not done: blocked"), ("Document it", "waits for db")):
        page = visit("--all")
        page.get_by_role("link", name=task).click()
        expect(page.locator("#verdict")).to_contain_text(verdict)


def test_a_session_shows_what_its_script_changed_and_done_over_a_failure_is_red(
    host, project, visit
):
    project.write("src/tax.py", "rate = 19\n")
    project.commit()
    project.start()
    host.bash("python codemod.py")
    project.write("src/tax.py", "rate = 20\n")
    host.finish("")
    host.bash("pytest")
    host.finish("\x1b[31m1 failed\x1b[0m in 0.1s", failed=True)
    project.checkpoint("Raised", "--done")
    page = visit()
    assert page.inner_text(".badge.bad") == "Done, with 1 concern"
    assert page.inner_text("#diff .added") == "+rate = 20"
    page.fill("#search", "src/tax.py")
    expect(page.locator("#events mark")).to_have_count(1)


@pytest.mark.client
def test_the_morning_after_a_night_in_the_real_client(claude_bin, project, visit, monkeypatch):
    night = run_night(project, "--no-sandbox", "--validate", VALIDATION)
    assert night.exit_code == 0, night.stderr
    morning = time.time() + 3_600
    monkeypatch.setattr(time, "time", lambda: morning)
    status, page = project.json("status"), visit(width=390, height=664)
    verdict, cost = status["verdict"], f"${status['run']['usd']:.2f}"
    assert (verdict["done"], verdict["tests"]) == (True, "passed")
    for text in (night.stderr, project.cl("status").stdout, page.inner_text("main")):
        facts = (
            "Done.",
            "3 ran before, 3 now",
            cost,
            verdict["next"],
            "1 file undone",
            "for a usage limit",
        )
        assert [fact for fact in facts if fact not in text] == []
    undone = page.locator("#cycles .undone")
    undone.locator("summary").first.click()
    assert "+    return Decimal(amount) * 19 / 100" in undone.locator(".diff").inner_text()
    assert "1 failed, 2 passed" in undone.inner_text()
    assert page.locator("#files code").all_inner_texts() == [
        f"billing/{n}.py" for n in sorted(FLOATS)
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_ten_thousand_calls_can_be_filtered_in_light_and_dark(project, visit):
    long_session(project, 20_000)
    page = visit(scheme="dark")
    rows = page.locator("#events li:not(.day)")
    tops = [page.locator(f"#{name}").bounding_box()["y"] for name in SECTIONS]
    assert tops == sorted(tops)
    assert rows.count() == 200 and page.locator("*").count() < 5_000
    page.focus("#order")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert rows.count() == 400
    page.select_option("#kind", "block")
    assert rows.count() == 10_000 // 170
    page.click("a[data-show=failure]")
    assert set(page.locator("#events b").all_inner_texts()) == {"FAILED"}
    page.select_option("#kind", "")
    page.fill("#search", "AFTER 9900 calls")
    assert rows.count() == 1
    page.fill("#search", "")
    page.select_option("#tool", "Edit")
    page.select_option("#order", "newest")
    assert set(page.locator("#events b").all_inner_texts()) == {"Edit"}
    assert rows.first.locator("time").inner_text() != rows.last.locator("time").inner_text()
    for scheme, page_is_dark in (("dark", True), ("light", False)):
        page.emulate_media(color_scheme=scheme)
        paper, ink = page.evaluate(BRIGHTNESS)
        assert (paper < 60 and ink > 200) if page_is_dark else (paper > 200 and ink < 60)


SECTIONS = ("outcome", "next", "files", "usage", "workers", "blocks", "timeline")
BRIGHTNESS = r"""["backgroundColor", "color"].map(
    (name) => Number(getComputedStyle(document.body)[name].match(/\d+/)[0]))"""


def test_a_fresh_clone_reports_from_its_checkpoints(host, project, tmp_path):
    first = project.start("--task", "Port the parser", "--tokens", 9_000)
    host.respond(4_000)
    host.write("src/lexer.py", "x = 1\n")
    worker = project.json("handoff", "issue", "--task", "Lex numbers")["session_id"]
    project.cl("checkpoint", "--summary", "Lexer ported", "--next", "Port the AST")
    project.commit()
    clone = Workplace(tmp_path / "elsewhere")
    clone.git("clone", "-q", project.root, ".")
    page = report_of(clone, "--session", first)
    for fact in ("Lexer ported", "Tool calls 1 Tokens 4,000", "Blocked unknown", "no journal"):
        assert fact in text_of(page, "outcome")
    assert "peak 4,000, limit 9,000" in text_of(page, "usage")
    assert "src/lexer.py" in text_of(page, "files") and worker in text_of(page, "workers")
    assert "Lexer ported" in clone.cl("log", "--session", first).stdout
    clone.cl("report", "--session", first)
    assert clone.git("status", "--porcelain") == ""
    clone.enter(clone.json("session", "resume", first))
    assert timeline_of(report_of(clone)).count(("checkpoint", "Lexer ported")) == 1


def test_the_outcome_follows_the_session(host, project):
    def outcome():
        return project.json("report", "--output", "out/report.html")["outcome"]

    project.start("--tool-calls", 1)
    assert outcome() == "Not started"
    host.begin(is_running=True)
    assert outcome() == "Running"
    host.read()
    assert outcome() == "Lease ended"
    project.cl("checkpoint", "--summary", "All of it", "--done")
    assert outcome() == "Done"
    assert "All of it" in (project.root / "out/report.html").read_text()
    assert "is a directory" in project.cl("report", "--output", "out", code=None).stderr


def test_a_chart_keeps_its_peak_and_shortens_pauses():
    points = [(second, 900 if second == 777 else 100) for second in range(20_000)]
    axis = TimeAxis([*range(20_000), 10**6])
    chart = draw(BUDGETS["context_tokens"], [Series(points, 950)], axis)
    heights = [float(point.split(",")[1]) for point in chart.lines[0][0].split()]
    assert min(heights) == 10 and len(heights) < 1_000
    assert chart.limits == [(0, axis.x(19_999), 5)]
    assert axis.x(19_999) > 95 and axis.time_at(0) == 0

"""Draw the README's picture from an invented session: `python -m tests.views.screenshot`."""

import tempfile
import time

from tests.project import ROOT, Project
from tests.views.browser import chromium
from tests.views.night import Journal, work


def overnight(project):
    """Two sessions, the second resumed from the first. Returns the report's file."""
    project.git("init", "-q")
    project.cl("init")
    lease = ("--minutes", 180, "--tool-calls", 500, "--context-tokens", 180_000)
    task = "Move billing from floats to Decimal"
    first = project.start("--task", task, *lease, "--tokens", 60_000_000)
    project.cl("checkpoint", "--summary", "Invoices are converted.")
    second = project.enter(project.json("session", "resume"))
    project.cl(
        *("checkpoint", "--summary", "Invoices, tax and the ledger now use Decimal. The CSV "
          "export still rounds half to even, so 2 of 214 tests fail."),
        *("--next", "Round half up in src/billing/export.py"),
        *("--next", "Run the migration against a copy of the ledger"),
    )  # fmt: skip
    at = time.time() - 5.2 * 3600
    for session, calls, closed in ((first, 500, "resumed"), (second, 290, "")):
        journal = Journal(project, session, at)
        work(journal, project.root, calls, seed=calls)
        journal.totals |= {"closed": closed, "idle": True}
        journal.add("checkpoint", 5, saved_by="command", text="Saved before stopping.")
        journal.save()
        at = journal.at + 2_400
    return project.json("report")["path"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page(viewport={"width": 1000, "height": 720})
        page.goto(f"file://{overnight(Project(folder, 'billing'))}")
        bottom = page.locator("#usage").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1000, "height": bottom["y"] + bottom["height"] + 14}
        page.screenshot(path=ROOT / "docs/report.png", clip=clip, full_page=True)

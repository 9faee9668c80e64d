"""Draw the README's picture: `CLAUDE_BIN=... python -m tests.views.screenshot`."""

import tempfile

from tests.project import ROOT, Project
from tests.views.browser import chromium
from tests.views.scripted_night import run_night

WIDTH = 1_000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        project = Project(folder, "billing")
        project.git("init", "-q", "-b", "main")
        night = run_night(project, "--worktree", "decimal", reset_seconds=90)
        assert night.exit_code == 0, night.stderr
        page = browser.new_page(viewport={"width": WIDTH, "height": 720})
        page.goto(f"file://{project.json('report')['path']}")
        cycles = page.locator("#cycles").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": cycles["y"] + cycles["height"] + 14}
        page.screenshot(path=ROOT / "docs/report.png", clip=clip, full_page=True)

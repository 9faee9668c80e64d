"""Draws the README's picture: `python -m tests.views.screenshot`."""

import tempfile

from tests.project import ROOT
from tests.views.browser import chromium
from tests.views.recorded_night import twelve_cycles
from tests.workplace import Workplace

WIDTH = 1_000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        project = Workplace(folder, "billing").set_up()
        twelve_cycles(project, calls=10)
        page = browser.new_page(viewport={"width": WIDTH, "height": 720})
        page.goto(f"file://{project.json('report')['path']}")
        files = page.locator("#files").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": files["y"] + files["height"] + 8}
        page.screenshot(path=ROOT / "docs/report.png", clip=clip, full_page=True)

"""Reading a report without a browser."""

import html
import json
import re


def report_of(project, *args):
    return project.cl("report", "--output", "-", *args).stdout


def text_of(page, element_id):
    """The words in the `section` or `header` with that id."""
    found = re.search(rf'<(section|header)[^>]* id="{element_id}".*?>(.*?)</\1>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", found[2])).split())


def timeline_of(page):
    """Each row's label and text."""
    rows = json.loads(re.search(r'id="rows">(.*?)</script>', page, re.DOTALL)[1])
    return [(row[3], row[6]) for row in rows]

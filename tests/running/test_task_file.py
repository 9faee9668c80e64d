"""A list of tasks as people write it."""

import pytest

from context_lifecycle.errors import InvalidFile
from context_lifecycle.run.task_file import read_tasks

PLAIN = """\
# Tonight
Keep Python 3.9 working.

- [ ] Add a flag
  name: flag
  validate: pytest -k "a: b"
  allow: src/, docs/
- [ ] Document it
  after: flag
- [x] Old work
"""


@pytest.fixture
def read(tmp_path):
    def tasks_in(content):
        path = tmp_path / "tasks.md"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tasks(str(path))

    return tasks_in


def meaning(tasks):
    keys = ("validate", "allow")
    return [(t.name, t.whole_text, t.after, t.is_ticked, [*map(t.values, keys)]) for t in tasks]


def test_what_a_list_says(read):
    flag, document, old = read(PLAIN)
    assert flag.whole_text == "Add a flag\n\n# Tonight\nKeep Python 3.9 working."
    assert flag.values("validate") == ['pytest -k "a: b"']
    assert flag.values("allow") == ["src/", "docs/"]
    assert (document.after, old.is_ticked) == (["flag"], True)


@pytest.mark.parametrize(
    "written",
    [
        pytest.param(PLAIN.replace("- [", "* ["), id="stars"),
        pytest.param(PLAIN.replace("- [", "1. ["), id="numbers, keys indented too little"),
        pytest.param(PLAIN.replace("- [ ]", "-"), id="no boxes"),
        pytest.param(PLAIN.replace("[x]", "[X]"), id="a capital tick"),
        pytest.param("\ufeff" + PLAIN.replace("\n", "\r\n"), id="Windows"),
        pytest.param(PLAIN.replace("\n", "\r"), id="CR"),
        pytest.param(PLAIN.replace("\n", " \n"), id="trailing spaces"),
        pytest.param(PLAIN.replace("src/,", "src/"), id="folders with no comma"),
        pytest.param(PLAIN.replace("\n  ", "\n\t"), id="tabs"),
        pytest.param(PLAIN.replace("\n  ", "\n"), id="no indent"),
        pytest.param(PLAIN.replace("\n  ", "\n  - "), id="keys as a nested list"),
        pytest.param(
            PLAIN.replace("- [", "1. [").replace("\n  ", "\n  - "), id="nested too little"
        ),
        pytest.param(PLAIN.replace("\n  ", "\n\n  "), id="loose"),
        pytest.param(PLAIN.replace("name:", "NAME:").replace("after:", "**After:**"), id="case"),
        pytest.param(PLAIN.replace("after: flag", "after: 1"), id="after a number"),
        pytest.param(PLAIN.replace(": flag", ": `flag`"), id="backticks"),
        pytest.param(
            PLAIN.replace("- [ ] Doc", "<!--\n- [ ] Not yet\n-->\n- [ ] Doc"), id="comment"
        ),
        pytest.param(PLAIN.replace("- [ ] ", "## ").replace("- [x]", "## [x]"), id="sections"),
    ],
)
def test_the_same_list_written_otherwise(read, written):
    assert meaning(read(written)) == meaning(read(PLAIN))


def test_details_and_code_stay_with_their_task(read):
    details = "- [ ] Step one\n\n```yaml\nname: no key\n- no task\n```\nNote: be brief"
    indented = "".join(f"  {line}\n" for line in details.splitlines())
    first, second = read(f"- [ ] Configure\n{indented}- [ ] Other\n")
    assert (first.text, first.keys, second.text) == (f"Configure\n{details}", {}, "Other")


def test_boxes_under_sections_are_their_details(read):
    assert [t.text for t in read("## One\n- [ ] a\n## Two\n- [ ] b\n")] == [
        "One\n- [ ] a",
        "Two\n- [ ] b",
    ]
    assert [t.text for t in read("- [ ] a\n## Later\n- [ ] b\n")] == ["a", "b"]


def test_names_outlast_a_reordering_and_tasks_follow_those_that_they_need(read):
    one, two = "- Add a test for login\n", "- Add a test for logout\n"
    names = [task.name for task in read(one + two)]
    assert len(set(names)) == 2 and [task.name for task in read(two + one)] == names[::-1]
    assert [task.name for task in read(f"{one}  after: 2\n{two}")] == names[::-1]


@pytest.mark.parametrize(
    ("written", "line", "said"),
    [
        ("- a\n  name: a\n  after: b\n- b\n  name: b\n  after: a\n", 6, "circle"),
        ("- a\n  after: 1\n", 2, "circle"),
        ("- a\n  after: nobody\n", 2, "no task"),
        ("- a\n  after: 3\n", 2, "from 1 to 1"),
        ("- a\n  name: x\n- b\n  name: X\n", 4, "line 1"),
        ("- a\n- a\n", 2, "line 1"),
        ("- a\n- b\n  afer: 1\n", 3, "`after:`"),
        ("- a\n  nmae: b\n", 2, "`name:`"),
        ("- a\n  Validation: make\n", 2, "`validate:`"),
        ("- a\n  name: two words\n", 2, "cannot name a branch"),
        ("- a\n  gate: x\n  gate: y\n", 3, "twice"),
        ("- a\n  gate:\n", 2, "no value"),
        ("- [ ]\n", 1, "empty"),
        ("# Tonight\n\n- [x] a\n", 3, "no open task"),
        ("Just words.\n", 1, "no open task"),
    ],
)
def test_a_mistake_is_refused_with_its_line(read, written, line, said):
    with pytest.raises(InvalidFile, match=f"tasks.md:{line}: ") as refusal:
        read(written)
    assert said in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(read, encoding):
    with pytest.raises(InvalidFile, match="not UTF-8"):
        read("- Café\n".encode(encoding))

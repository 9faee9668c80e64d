import pytest

from context_lifecycle.memory.check import check
from tests.memory.notes import TOKEN, put, save, write

HEAD = "---\nname: x\n"


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (
            f"{HEAD}---\n[[good]] [[Fine#h|t]] [g](good.md) [w](https://a.example/b.md) `[[ -f ]]`",
            [],
        ),
        (f"{HEAD}---\n[[absent]] and [b](absent.md)", ["broken-link", "broken-link"]),
        (f"{HEAD}supersedes: absent\n---\n", ["broken-link"]),
        (f"{HEAD}aliases: [FINE]\n---\n", ["alias-clash"]),
        (f"{HEAD}modified: 2020-01-01\n---\n", ["stale"]),
        (f"{HEAD}modified: 2020-01-01\nverified_at: 2999-01-01\n---\n", []),
        (f"{HEAD}invalid_at: 2020-01-01\n---\n", ["stale", "stale"]),
        (f"{HEAD}a: b: c\n---\n", ["broken-yaml"]),
        ("\ufeffplain\r\n", ["bom", "crlf", "no-frontmatter"]),
        (f"{HEAD}---\n{TOKEN}", ["secret"]),
        (f"{HEAD}---\n<<<<<<< a\n=======\n>>>>>>> b\n", ["conflict"]),
    ],
)
def test_findings(store, folder, text, kinds):
    save(store, "good", aliases=["fine"])
    save(store, "x")
    write(folder, "x.md", text)
    assert [flaw.kind for _, flaw in check(store)] == kinds


def test_notes_that_supersede_each_other(store, folder):
    put(folder, "a", supersedes="b")
    put(folder, "b", supersedes="a")
    assert [flaw.kind for _, flaw in check(store)] == ["circular", "circular"]


@pytest.mark.parametrize(
    ("index", "is_near"),
    [
        ("a\n" * 150, False),
        ("a\n" * 185, True),
        ("中" * 8000, True),
        ("<!--\n" + "a\n" * 300 + "-->\n", False),
    ],
    ids=["short", "lines", "bytes", "comment"],
)
def test_an_index_near_its_limit(store, folder, index, is_near):
    write(folder, "MEMORY.md", index)
    assert [flaw.kind for _, flaw in check(store)] == ["index-size"] * is_near


def test_fix_brings_the_index_in_step(store, folder, memory):
    write(folder, "MEMORY.md", "# Mine\n- [gone](gone.md) — was\n")
    put(folder, "my note", description="by hand")
    problems = memory("check", "--store", folder, "--json", code=1).json["problems"]
    assert [(each["path"], each["kind"]) for each in problems] == [
        (str(folder / "MEMORY.md"), "broken-link"),
        (str(folder / "my note.md"), "orphan"),
    ]
    assert "No problems" in memory("check", "--store", folder, "--fix").out
    assert store.index() == "# Mine\n- [my note](my%20note.md) — by hand\n"


def test_each_project_of_a_template_checkout_has_its_own_index(store, folder):
    put(folder, "app/x")
    write(folder, "app/MEMORY.md", "- [x](x.md)\n")
    assert check(store) == []

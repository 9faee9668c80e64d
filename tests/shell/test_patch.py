import pytest

from context_lifecycle.shell.patch import diff_paths, read_patch


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("body", "effects", "added"),
    [
        ("*** Add File: a b.py\n+x\n+y", ["write:a b.py"], "x\ny"),
        ("*** Delete File: src/link", ["delete:src/link"], ""),
        ("*** Update File: src/link/prod.tf\n@@\n-x\n+y", ["write:infra/prod.tf"], "y"),
        ("*** Update File: a\n*** Move to: ~/b", ["write:a", "delete:a", "write:~/b"], ""),
        ("  *** Add File: a  \n+x", ["write:a"], "x"),
        ("*** Add File: a\n+*** Delete File: b", ["write:a"], "*** Delete File: b"),
        ("*** Update File: a\n@@\n *** Delete File: b", ["write:a"], ""),
        ("*** Add File:\nnonsense", [], ""),
    ],
)
def test_read_patch(bench, body, effects, added, newline):
    text = f"*** Begin Patch\n{body}\n*** End Patch\n".replace("\n", newline)
    found, new_text = read_patch(text, cwd=str(bench.root), places=bench.places)
    assert ([*map(bench.short, found)], new_text) == (effects, added)


@pytest.mark.parametrize(
    ("diff", "strip", "paths"),
    [
        ("--- a/src/a.py\t2020\n+++ b/src/a.py\t2021\n", 1, ["src/a.py"]),
        ("--- /dev/null\n+++ src/new.py\n", 0, ["src/new.py"]),
        ('--- "a/x y"\r\n+++ /dev/null\r\n', 1, ["x y"]),
        ("rename from a\nrename to b\n", 1, ["a", "b"]),
        ("--- a removed SQL comment\n context\n", 1, []),
    ],
)
def test_diff_paths(diff, strip, paths):
    assert diff_paths(diff, strip) == paths

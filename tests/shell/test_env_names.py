import pytest

from tests.guard_cases import Bench


@pytest.mark.parametrize(
    ("content", "names_are_safe"),
    [
        ("# keys\nexport A='x y'\nB=\"a\\nb\"\n\nC=\n", True),
        ('KEY="first\nsecond"\n', False),
        ("KEY=first\\\nsecond\n", False),
        ("KEY=-----BEGIN\nsecond\n", False),
        ("KEY: value\n", False),
    ],
)
def test_names_pass_only_if_every_value_fits_on_its_line(tmp_path, content, names_are_safe):
    bench = Bench(tmp_path)
    (bench.root / ".env").write_text(content)
    assert bench.blocks("cut -d= -f1 .env") == ([] if names_are_safe else ["sensitive-file"])
    assert not bench.blocks("grep -c KEY .env")

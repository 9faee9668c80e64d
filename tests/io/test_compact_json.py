"""The hook's JSON against the standard library's."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.io import compact_json

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(value=values, encoding=st.sampled_from(["utf-8", "utf-8-sig"]), sort_keys=st.booleans())
def test_it_writes_and_reads_as_json_does(value, encoding, sort_keys):
    written = json.dumps(value, separators=(",", ":"), sort_keys=sort_keys)
    assert compact_json.dumps(value, sort_keys=sort_keys) == written
    typed = f" {json.dumps(value, ensure_ascii=False, indent=1)}\r\n"
    assert compact_json.loads(typed.encode(encoding)) == value


@pytest.mark.parametrize("data", [b"", b"{", b"{} x", b'"\xff"', b"[" * 100_000], ids=len)
def test_anything_else_is_not_json(data):
    with pytest.raises(compact_json.NotJSON):
        compact_json.loads(data)

"""Settings keep their bytes, but for what `cl` adds."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.hosts.installer import installer_for
from context_lifecycle.hosts.settings_file import SettingsFile, edited, without_comments
from context_lifecycle.hosts.wiring import own_handlers
from tests.project import ROOT

KEYS = st.sampled_from(["a", "b", "é", "//", '"'])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "", "/* , */", "a\\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
LAYOUTS = st.sampled_from([None, 0, 4, "\t"])


@settings(max_examples=200)
@given(VALUES, VALUES, LAYOUTS)
def test_an_edit_gives_the_wanted_value(before, after, indent):
    text = json.dumps(before, indent=indent).replace("\n", " // a, [comment]\n")
    assert json.loads(without_comments(edited(text, after))) == after


@settings(max_examples=100)
@given(st.dictionaries(KEYS, VALUES, min_size=1), VALUES, LAYOUTS)
def test_taking_out_what_was_added_gives_the_text_back(before, added, indent):
    text = json.dumps(before, indent=indent).replace("\n", " /* kept */\r\n")
    assert edited(edited(text, before | {"new": added}), before) == text


def test_comments_are_read_only_where_the_client_allows_them(tmp_path):
    (file := tmp_path / "settings.json").write_text('{\n  "url": "http://a" // mine\n}\n')
    read = SettingsFile(str(file), comments=True)
    assert read.data == {"url": "http://a"}
    read.data["more"] = 1
    assert "// mine" in read.change().after
    with pytest.raises(Exception, match=r"settings\.json:2: not valid JSON"):
        SettingsFile(str(file))


@pytest.mark.parametrize(
    ("runtime", "file"), [("claude", ".claude/settings.json"), ("codex", ".codex/hooks.json")]
)
def test_the_settings_to_copy_by_hand_match_the_installed_ones(runtime, file):
    installer = installer_for(runtime)
    shipped = own_handlers(json.loads((ROOT / "adapters" / runtime / file).read_bytes()))
    assert shipped == {
        event: [{"type": "command", "command": command, **fields}]
        for event, fields in installer.events.items()
        for command in [f"cl hook {installer.hook_name(event)} --runtime {runtime}"]
    }

"""A gate in the copy tests the copy, in each kind of project, with no sandbox to help."""

import pytest

from tests.workspace.person import contents
from tests.workspace.projects import KINDS, install


@pytest.mark.parametrize("kind", KINDS)
def test_the_gate_fails_once_the_copy_is_broken(person, kind):
    gate = install(person, KINDS[kind])
    before = person.state(), contents(person.home.parent / "env")
    person.env["XDG_DATA_HOME"] = str(person.home / ("my data" if "venv" in kind else "data"))
    with person.inside():
        copy = person.open()
    with copy.checking():
        person.in_copy(gate)
    assert copy.unsaved() == copy.beyond(copy.tip) == []
    person.in_copy(f"sed -i 's/ 1/ 22/' {KINDS[kind].source}; if {gate}; then exit 1; fi")
    copy.set_aside("Broken", copy.tip)
    person.in_copy(gate)
    assert (person.state(), contents(person.home.parent / "env")) == before

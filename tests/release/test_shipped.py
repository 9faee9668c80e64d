"""What comes in the repository stays true to the code."""

import json
import re

import jsonschema
import pytest
import yaml
from pydantic import BaseModel

from context_lifecycle.cli.app import FURTHER_PANELS, PANELS
from context_lifecycle.config.documents import parse_document
from tests.generated import SCHEMAS, generated_files
from tests.project import ROOT

CONTEXT = ROOT / ".context"
DOCUMENTS = {
    **{path: path.name.partition(".")[0] for path in sorted(CONTEXT.glob("[te]*/*.yaml"))},
    **dict.fromkeys(
        [CONTEXT / "config.yaml", *sorted(ROOT.glob("presets/**/*.yaml"))], "clp_config"
    ),
}
# Written by `cl` alone, or accepted only so that older files load.
NOT_FOR_TYPING = {
    *("session_id", "saved_by", "observed", "validation", "renewed_to", "expires_at"),
    *("first_version", "older_entries", "older_worker_outputs", "replaced_task", "set_aside"),
    "task_is_prompt",
    *("injection", "capsule_path", "checkpoint_path", "handoff_path"),
}


def test_generated_files_are_current():
    files = generated_files()
    stale = [name for name in files if (ROOT / name).read_text(encoding="utf-8") != files[name]]
    assert stale == [], "run `python -m tests.generated`"


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.name)
def test_it_loads_and_fits_its_schema(path):
    document = parse_document(path.read_bytes(), SCHEMAS[DOCUMENTS[path]], path.name)
    assert not document.model_extra
    as_json = json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str))
    jsonschema.validate(as_json, SCHEMAS[DOCUMENTS[path]].model_json_schema())


def unmentioned(value):
    if isinstance(value, list):
        return [name for item in value for name in unmentioned(item)]
    if not isinstance(value, BaseModel):
        return []
    below = (unmentioned(getattr(value, name)) for name in value.model_fields_set)
    own = set(type(value).model_fields) - value.model_fields_set - NOT_FOR_TYPING
    return [*own, *(name for names in below for name in names)]


@pytest.mark.parametrize("path", sorted(CONTEXT.glob("templates/*")), ids=lambda path: path.name)
def test_a_template_shows_every_field(path):
    model = SCHEMAS[DOCUMENTS[path]]
    # A blank value counts as unset once it is loaded, so the raw keys are what is compared.
    keys = set(yaml.safe_dump(yaml.safe_load(path.read_bytes())).replace(":", " ").split())
    assert set(unmentioned(parse_document(path.read_bytes(), model, path.name))) - keys == set()


def test_the_demo_tells_the_whole_story_and_leaves_nothing(repo):
    story = repo.cl("demo", env={"TMPDIR": str(repo.home), "CL_SESSION_ID": "not-this"}).stdout
    beats = ["allowed", "[budget-low]", "[outside-allowed", "[calls-spent]", "is saved", "Task: "]
    beats += ["so it is undone", "5-hour limit", "does not count", "2 ran before, 3 now", "Merged"]
    places = [story.index(beat) for beat in beats]
    assert places == sorted(places)
    assert "allowed  Write src/files.py" in story
    assert list(repo.home.iterdir()) == []


def test_the_help_opens_with_nights_and_the_whole_list_is_one_flag_away(repo):
    def listed(*words):
        return re.findall(r"(?m)^│ ([\w-]+)  ", repo.quick(*words).stdout)

    short, whole = ([n for n in listed(flag) if n[0] != "-"] for flag in ("--help", "--help-all"))
    assert short[0] == "night" and len(short) <= 24
    assert whole == [name for names in (PANELS | FURTHER_PANELS).values() for name in names]
    assert listed("night", "--help")[0] == "--gate"


@pytest.mark.parametrize("words", ["", "run", "session start"])
def test_help_shows_no_type_after_a_flag(repo, words):
    shown = repo.quick(*words.split(), "--help").stdout
    assert "--help" in shown and "<bool>" not in shown


def test_the_shell_can_complete_commands(repo):
    words = {"_CL_COMPLETE": "complete_bash", "COMP_WORDS": "cl session re", "COMP_CWORD": "2"}
    assert repo.cl(env=words).stdout.split() == ["resume"]

"""`share: deliberate`: Git sees a conversation only once someone means to keep it.

Even then it gets no prompt and no command line.
"""

import stat

import pytest
import yaml

from tests.host import Host


def converse(project, *commands):
    host = Host(project)
    host.fire("UserPromptSubmit", prompt="a private question")
    host.write("out")
    host.bash("echo a private command")
    for command in commands:
        assert host.bash(command).allowed
    host.end()


def staged(project):
    project.git("add", "-A")
    return project.git("diff", "--cached")


def assert_shared_without_prompts(project):
    assert "checkpoint_id" in (text := staged(project))
    assert "private question" not in text and "private command" not in text


def test_a_mere_conversation_is_saved_and_ignored(project):
    converse(project)
    assert project.documents("checkpoints")
    assert "checkpoint_id" not in staged(project)
    project.quick("session", "end", project.json("status")["session_id"])
    assert "checkpoint_id" not in staged(project)


def test_without_the_key_everything_is_shared(project):
    project.write(".context/config.yaml", 'clp_version: "0.1"\n')
    converse(project)
    assert_shared_without_prompts(project)


def test_a_session_that_was_started_is_shared(project):
    project.start()
    converse(project)
    assert_shared_without_prompts(project)


def test_the_agents_checkpoint_shares_it(project):
    converse(project, "cl checkpoint --summary half")
    assert_shared_without_prompts(project)


@pytest.mark.parametrize("command", ["checkpoint --summary half", "lease renew", "session resume"])
def test_a_person_can_share_it_later(project, command):
    converse(project)
    project.quick(*command.split(), "--session", project.json("status")["session_id"])
    assert_shared_without_prompts(project)
    assert ".gitignore" not in project.git("ls-files", "--others", ".context/sessions")


def test_prompts_stay_in_the_briefs_of_this_machine_alone(place):
    host = place.host()
    host.fire("UserPromptSubmit", prompt="a private question")
    host.fire("UserPromptSubmit", prompt="a private condition")
    host.bash("false a private command")
    host.bash("pytest -k private_test")
    host.bash("cl checkpoint --summary half --next rest")
    host.end()
    for _ in range(2):
        place.resume()
        place.checkpoint("half")
    brief = place.cl("brief", "--full").stdout
    assert "Task: a private question" in brief and "a private condition" in brief
    assert "private_test" in brief
    place.commit()
    assert "private" not in place.git("log", "-p", "--", ".context/sessions")
    brief = place.clone("other").cl("brief", "--session", place.env["CL_SESSION_ID"]).stdout
    assert "half" in brief and "rest" in brief and "private" not in brief


def test_a_stated_task_is_shared_though_it_was_typed_too(project):
    project.start("--task", "a private question")
    converse(project)
    assert project.documents("checkpoints")[-1]["task"] == "a private question"


def test_prompts_that_an_older_release_saved_are_not_shared_later(project):
    converse(project)
    [file] = project.root.glob(".context/sessions/*/checkpoints/*.yaml")
    old = yaml.safe_load(file.read_text()) | {"task": "a private question"}
    del old["task_is_prompt"]
    old["observed"] |= {"prompts": ["a private question"], "commands": ["echo private command"]}
    file.write_text(yaml.safe_dump(old))
    project.enter(project.json("session", "resume"))
    assert_shared_without_prompts(project)
    assert "a private question" in project.quick("brief").stdout


def test_state_folders_are_closed_to_others_even_if_they_were_open(project):
    converse(project)
    (project.home / ".local/share/cl").mkdir(parents=True, exist_ok=True)
    folders = [project.home / ".local" / name / "cl" for name in ("state", "share")]
    folders += [project.root / ".context/tmp", project.root / ".git/cl"]
    for folder in folders:
        folder.chmod(0o755)
    converse(project)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700] * 4

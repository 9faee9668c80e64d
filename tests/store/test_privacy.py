"""`share: deliberate`: Git sees a conversation only once someone means to keep it."""

import pytest

from tests.host import Host


def converse(project, *commands):
    host = Host(project)
    host.fire("UserPromptSubmit", prompt="a private question")
    host.write("out")
    for command in commands:
        assert host.bash(command).allowed
    host.end()


def staged(project):
    project.git("add", "-A")
    return project.git("diff", "--cached")


def test_a_mere_conversation_is_saved_and_ignored(project):
    converse(project)
    assert project.documents("checkpoints")
    assert "private question" not in staged(project)
    project.quick("session", "end", project.json("status")["session_id"])
    assert "private question" not in staged(project)


def test_without_the_key_everything_is_shared(project):
    project.write(".context/config.yaml", 'clp_version: "0.1"\n')
    converse(project)
    assert "private question" in staged(project)


def test_a_session_that_was_started_is_shared(project):
    project.start()
    converse(project)
    assert "private question" in staged(project)


def test_the_agents_checkpoint_shares_it(project):
    converse(project, "cl checkpoint --summary half")
    assert "private question" in staged(project)


@pytest.mark.parametrize("command", ["checkpoint --summary half", "lease renew", "session resume"])
def test_a_person_can_share_it_later(project, command):
    converse(project)
    project.quick(*command.split(), "--session", project.json("status")["session_id"])
    assert "private question" in staged(project)
    assert ".gitignore" not in project.git("ls-files", "--others", ".context/sessions")

"""Who changed what."""

import pytest

from tests.changes.agent import Agent, changed, tree
from tests.project import Project


def strays(project, agent):
    project.quick("checkpoint", "--summary", "so far", env=agent.env)
    saved = project.documents("checkpoints", agent.session)[-1]
    return saved["observed"].get("out_of_scope", [])


def other_repository(project, name):
    other = Project(project.root.parent, name)
    other.git("init", "-q")
    other.write("lib.py", "lib\n")
    other.write("infra/prod.tf", "prod\n")
    other.commit()
    return other


@pytest.mark.parametrize("at_once", [False, True])
def test_three_sessions_in_one_checkout_each_answer_for_their_own(project, at_once):
    agents = {name: Agent.leased(project, "--allow", name) for name in ("src", "docs", "tests")}
    calls = {name: agent.ask("Bash", command="./gen") for name, agent in agents.items() if at_once}
    for name, agent in agents.items():
        if at_once:
            project.write(f"{name}/made")
        else:
            agent.script(f"mkdir -p {name}; touch {name}/made")
    for name, call in calls.items():
        agents[name].report(call)
    for name, agent in agents.items():
        assert changed(project, env=agent.env) == {f"{name}/made": "added"}
        assert "changed-out-of-scope" not in agent.heard
        assert strays(project, agent) == []
    assert "scope: docs/made." in agents["src"].script("echo x > docs/made")


def test_a_change_that_either_of_two_may_have_made_is_not_undone_unasked(project):
    one, two = Agent(project), Agent(project)
    calls = [agent.ask("Bash", command="./gen") for agent in (one, two)]
    project.write("made")
    one.report(calls[0])
    two.report(calls[1])
    assert project.json("undo", "--session", one.session)["skipped"] == ["made"]


def test_a_second_session_is_warned_and_may_not_stash_the_firsts_work(project):
    first = Agent.leased(project)
    first.write("src/app.py")
    started = project.quick("session", "start")
    assert first.session in started.stderr
    assert "--worktree" in started.stderr
    second = Agent(project)
    assert "--worktree" in second.fire("session_start", source="startup")
    assert not second.ask("Bash", command="git stash")
    assert first.ask("Bash", command="git stash")


def test_git_restore_passes_only_for_the_sessions_own_changes(project, agent):
    project.write("README.md", "the person's\n")
    project.write("clean.txt")
    project.git("add", "clean.txt")
    project.git("commit", "-qm", "clean")
    agent.write("README.md", "the person's\nand the agent's\n")
    agent.write("src/app.py")
    for refused in ("README.md", "clean.txt", "src/app.py README.md", "."):
        assert not agent.ask("Bash", command=f"git restore {refused}"), refused
    agent.bash("git checkout -- src/app.py")
    project.quick("undo", "--to", project.json("snapshots")["snapshots"][-1]["id"])
    assert (project.root / "src/app.py").read_text() == "agent\n"


def test_a_nested_checkout_with_unsaved_work_may_not_be_deleted(project, agent):
    project.git("clone", "-q", other_repository(project, "lib").root, "vendor/lib")
    assert agent.ask("Bash", command="rm -rf vendor")
    project.write("vendor/lib/lib.py", "unsaved\n")
    assert not agent.ask("Bash", command="rm -rf vendor")
    project.git("-C", "vendor/lib", "commit", "-qam", "on no remote")
    assert not agent.ask("Bash", command="rm -rf vendor/lib")


@pytest.mark.parametrize(
    "command", ["git rebase -q main", "git merge -q main -m merged", "git pull -q --rebase . main"]
)
def test_colleagues_commits_are_not_the_agents(project, command):
    project.git("branch", "work")
    project.write("docs/theirs.md")
    project.write("README.md", "theirs\n")
    project.commit()
    project.git("switch", "-q", "work")
    agent = Agent.leased(project, "--allow", "src/")
    agent.script(f"echo x > src/mine.py; git add src; git commit -qm mine; {command}")
    assert changed(project) == {"src/mine.py": "added"}
    assert "changed-out-of-scope" not in agent.heard
    assert "scope: README.md." in agent.script("echo x > README.md; git commit -qam stray")


def test_what_a_sandbox_plants_and_what_is_left_the_same_are_no_changes(project):
    project.write(".gitignore", "dist/\n")
    project.write("dist/old")
    project.commit()
    agent = Agent.leased(project)
    agent.script("touch .bashrc .mcp.json; chmod 444 .bashrc .mcp.json")
    agent.bash("rm -rf dist *.egg-info; perl -pi -e s/nothing/x/ README.md; touch real")
    project.quick("checkpoint", "--summary", "tidied")
    assert project.documents("checkpoints")[0]["observed"]["files_changed"] == ["real"]


def test_work_in_a_submodule_and_in_another_repository(project):
    lib, other = other_repository(project, "lib"), other_repository(project, "other")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", lib.root, "sub")
    project.commit()
    first = tree(project.root), tree(other.root)
    agent = Agent.leased(project, "--forbid", "sub/infra/")
    assert "scope: sub/infra/prod.tf." in agent.script("echo x > sub/infra/prod.tf")
    agent.bash("cd ../other && ./gen", really="echo x > ../other/lib.py")
    assert changed(project) == {"sub/infra/prod.tf": "modified", "../other/lib.py": "modified"}
    assert "+++ b/other/lib.py" in project.quick("diff").stdout
    agent.script("rm -rf sub")
    project.quick("undo")
    assert (tree(project.root), tree(other.root)) == first


def test_scope_is_still_checked_with_snapshots_off(project):
    project.configure(snapshots=False)
    agent = Agent.leased(project, "--allow", "src/")
    assert "scope: README.md." in agent.script("echo x > README.md")
    assert "Snapshots are off" in project.quick("undo", code=1).stderr
    assert project.json("snapshots") == {"snapshots": []}
    assert not (project.home / ".local/state/cl/snapshots").exists()


def test_a_workers_program_does_not_take_its_issuers_edit(project):
    issuer = Agent.leased(project)
    issued = project.json("handoff", "issue", "--task", "Build.", env=issuer.env)
    worker = Agent(project, issued["session_id"])
    call = worker.ask("Bash", command="./gen")
    issuer.write("by-issuer")
    project.write("by-worker")
    worker.report(call)
    assert changed(project, env=worker.env) == {"by-worker": "added"}
    assert changed(project, env=issuer.env) == {"by-issuer": "added"}


def test_an_undo_says_that_it_leaves_a_switch_of_branch(project, agent):
    project.write("later")
    project.commit()
    agent.script("git switch -q --detach HEAD~")
    assert "Left out: 1 file that Git changed" in project.quick("undo").stdout

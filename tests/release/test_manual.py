"""The manual's commands run as printed, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest

from tests.hosts.drivers import client_program
from tests.project import CL, ROOT
from tests.rig.claude import Call, run_claude

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("adapters/*/*.md")])


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(repo, text, steps):
    """Run a page's `sh` blocks in one shell, with the real clients on a scripted model."""
    tools = repo.home / "bin"
    tools.mkdir()
    for name, program in (("cl", CL), ("pytest", Path(CL).with_name("pytest"))):
        (tools / name).symlink_to(program)
    for name in ("claude", "codex"):  # with a prompt on its input, each runs as if given `-p`
        (tools / name).write_text(f'#!/bin/sh\necho go | exec {client_program(name)} "$@"\n')
        (tools / name).chmod(0o755)
    for config in blocks(text, "yaml"):
        repo.write(".context/config.yaml", config)
    env = repo.env | {"PATH": f"{tools}:{repo.env['PATH']}"}
    script = ["bash", "-ec", "".join(blocks(text, "sh"))]
    run = run_claude(repo.root, steps, program=script, env=env, home=repo.home, timeout=400)
    assert run.exit_code == 0, run.stdout + run.stderr
    return run


def shell(command):
    return Call("Bash", {"command": command})


def write(folder, name):
    return Call("Write", {"file_path": str(folder / name), "content": "x\n"})


@pytest.mark.client
def test_the_readme(repo):
    repo.write("tests/test_app.py", "def test_it():\n    assert True\n")
    repo.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    repo.commit()
    night = [
        *(shell("echo 'def test_bad(): assert 0' > tests/test_bad.py"), "That was a mistake."),
        shell("echo 'def test_new(): pass' > tests/test_new.py && pytest -q"),
        *(shell("cl checkpoint --summary 'Ported the tests' --done"), "Done."),
    ]
    day = [write(repo.root, "stray"), "Stopping.", "Resumed."]
    run = follow(repo, (ROOT / "README.md").read_text(), [*night, *day])
    assert "2 passed" in run.told() and "[outside-allowed-paths]" in run.told()
    assert "+def test_new(): pass" in run.stdout
    [branch] = repo.git("branch", "--list", "cl/*", "--format=%(refname:short)").split()
    assert repo.git("diff", "--name-only", "main", branch).split() == ["tests/test_new.py"]
    assert list(repo.home.rglob("test_new.py")) == [] == list(repo.root.rglob("test_new.py"))


@pytest.mark.client
def test_the_tutorial(repo):
    folder = repo.root / "tutorial"
    files = [write(folder, f"src/{n}.txt") for n in range(1, 6)]
    save = Call("Bash", {"command": 'cl checkpoint --summary "Three" --next "Write 4 and 5"'})
    steps = [*files[:4], save, "Stopping.", *files[3:], "Done."]
    run = follow(repo, (ROOT / "docs/tutorial.md").read_text(), steps)
    assert [result.is_error for result in run.results()[:4]] == [False, False, False, True]
    assert "- Write 4 and 5" in run.stdout
    assert len(repo.run("git", "ls-files", "src", cwd=folder).stdout.split()) == 5


def test_the_recipes_configs_are_valid(repo):
    configs = blocks((ROOT / "docs/recipes.md").read_text(), "yaml")
    for config in configs:
        repo.write(".context/config.yaml", config)
        repo.cl("check")
    assert configs


def test_the_python_example(repo):
    [example] = blocks((ROOT / "docs/context_guard.md").read_text(), "python")
    assert repo.run(sys.executable, "-c", example).stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / Path(target or page.name)
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]

"""The manual's commands run as printed, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest

from context_lifecycle.sandbox.entrance import why_unavailable
from tests.hosts.drivers import client_program
from tests.project import CL, ROOT, Project
from tests.rig.claude import Call, run_claude
from tests.running.nights import install_client

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("adapters/*/*.md")])
needs_sandbox = pytest.mark.skipif(bool(why_unavailable()), reason="a night needs the sandbox")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(repo, text, steps):
    """Run a page's `sh` blocks in one shell, with real Claude Code on a scripted model."""
    tools = repo.home / "bin"
    tools.mkdir()
    for name, program in (("cl", CL), ("pytest", Path(CL).with_name("pytest"))):
        (tools / name).symlink_to(program)
    # With a prompt on its input, it runs as if given `-p`.
    (tools / "claude").write_text(f'#!/bin/sh\necho go | exec {client_program("claude")} "$@"\n')
    (tools / "claude").chmod(0o755)
    env = repo.env | {"PATH": f"{tools}:{repo.env['PATH']}"}
    script = ["bash", "-ec", "".join(blocks(text, "sh"))]
    run = run_claude(repo.root, steps, program=script, env=env, home=repo.home, timeout=400)
    assert run.exit_code == 0, run.stdout + run.stderr
    return run


def shell(command):
    return Call("Bash", {"command": command})


def finish(command, summary):
    return [shell(command), shell(f"cl checkpoint --summary '{summary}' --done"), "Done."]


@pytest.mark.client
@needs_sandbox
def test_the_readme(repo):
    readme = (ROOT / "README.md").read_text()
    repo.write("tests/test_app.py", "def test_it():\n    assert True\n")
    repo.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    repo.write("TASKS.md", *blocks(readme, "markdown"))
    repo.commit()
    steps = [
        *(shell("echo 'def test_bad(): assert 0' > tests/test_bad.py"), "That was a mistake."),
        *finish("echo 'def test_new(): pass' > tests/test_new.py && pytest -q", "Port the tests"),
        *finish("echo 'def test_more(): pass' > tests/test_more.py", "Add a test"),
        *finish("echo pass > src/app.py", "Simplify the app"),
        *(Call("Write", {"file_path": str(repo.root / "stray"), "content": "x"}), "Stopping."),
    ]
    run = follow(repo, readme, steps)
    assert "2 passed" in run.told() and "[outside-allowed-paths]" in run.told()
    assert "[lease-expired]" in run.stderr and "exit code 2\n" in run.stdout
    assert "Add a lock" in run.told()
    [first_night] = repo.git("branch", "--list", "cl/*", "--format=%(refname:short)").split()
    assert repo.git("diff", "--name-only", f"main...{first_night}") == "tests/test_new.py\n"
    assert repo.git("diff", "--name-only", "main~") == "tests/test_more.py\n"


# Its first cycle lasts until `cl tell` has run, and its second does the task.
TUTORIAL_CLIENT = """#!/bin/sh
[ -n "$CL_BRIEF_FILE" ] || exit 0
if ! grep -q percentage "$CL_BRIEF_FILE"; then
  until cl brief | grep -q percentage; do sleep 0.5; done
  exit
fi
echo 'def total(prices, discount=0): return sum(prices) * (100 - discount) / 100' > prices.py
echo '    def test_discount(self): assert prices.total([200], 10) == 180' >> test_prices.py
cl checkpoint --summary "Add a discount" --done
"""


@needs_sandbox
def test_the_tutorial(tmp_path):
    tutorial, place = (ROOT / "docs/tutorial.md").read_text(), Project(tmp_path)
    install_client(place)
    place.write(place.home / "bin/claude", TUTORIAL_CLIENT)
    shown = place.run("bash", "-ec", "".join(blocks(tutorial, "sh")), timeout=300).stdout
    assert blocks(tutorial, "text")[0] in shown and "+def total(prices, discount=0)" in shown
    history = place.run("git", "log", "--all", "--format=%s", cwd=place.root / "shop").stdout
    assert history == "Add a discount\nStart the shop\n"
    assert "discount" in (place.root / "shop/prices.py").read_text()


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

"""The plan, tried against the real kernel."""

import os
import shlex
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.errors import Refused
from context_lifecycle.guard.pre_tool_use import evaluate_pre_tool_use
from context_lifecycle.sandbox import bubblewrap, plan
from context_lifecycle.session.judging import command_facts
from tests.sandbox.shop import SCOPE, Shop

FOLDERS = ("src", "src2", "lib", "a b", "[id]", "build", ".claude")
NAMES = ("app.py", "util.py", "notes.md", "é.txt", "key.pem", ".env", "settings.json")
folders = st.lists(st.sampled_from(FOLDERS), max_size=3)
files = st.builds(lambda parts, name: "/".join([*parts, name]), folders, st.sampled_from(NAMES))
GLOBS = (".", "*.py", "*.{md,txt}", "src/*.py", "src*/", "**/lib/", "src/**/app.py", "*/*/notes.md")


@st.composite
def projects(draw):
    tree = sorted(draw(st.sets(files, min_size=4, max_size=16)))
    parents = [name.rpartition("/")[0] + "/" for name in tree if "/" in name]
    entries = st.sampled_from([*tree, *parents, *parents, *GLOBS, "missing/"])
    flags = [f"--allow={entry}" for entry in draw(st.lists(entries, max_size=3))]
    flags += [f"--forbid={entry}" for entry in draw(st.lists(entries, max_size=2))]
    return tree, flags + draw(st.sampled_from([[]] * 9 + [["--read-only"]]))


@settings(max_examples=30)
@given(projects(), st.sampled_from([0, plan.COMFORTABLE_ENTRIES]))
def test_a_tracked_file_can_be_written_exactly_when_the_hook_allows(
    tmp_path_factory, project, most
):
    tree, flags = project
    shop = Shop(tmp_path_factory.mktemp("shop")).stock(dict.fromkeys(tree, "{}\n"))
    shop.write(".gitignore", "build/\n")
    shop.git("add", "--force", ".")
    shop.lease(*flags)
    tracked = shop.git("ls-files", "-z").split("\0")[:-1]
    with shop.inside():
        session, root = shop.session(), str(shop.root)
        facts = {
            name: command_facts(session, f": >> {shlex.quote(name)}", root) for name in tracked
        }
    allowed = [name for name in tracked if not evaluate_pre_tool_use(facts[name]).reason]
    with mock.patch.object(plan, "COMFORTABLE_ENTRIES", most):  # 0 closes every crowded folder
        assert shop.writable(*tracked) == allowed


ORDINARY = {
    "sed -i": "sed -i.bak s/1/2/ src/app.py && rm src/app.py.bak",
    "a new allowed folder": "mkdir docs && echo x > docs/new.md",
    "a new build folder": "mkdir build && echo x > build/out",
    "an ignored folder out of scope": "echo x > web/dist/bundle.js",
    "a build by any name": "echo x > web/debug/main",
    "an empty folder that Git keeps": "touch uploads/new",
    "reinstalling": "rm -rf node_modules && mkdir node_modules",
    "a folder with a placeholder": "echo x >> log/test.log && touch log/new && ! rm log/.keep",
    "rebuilding": "echo x > main.o",
    "a venv": "python -m venv --without-pip .venv",
    "pytest": "python -m pytest -q -W error tests",
    "git mv": "git mv src/app.py tests/app.py && git commit -qam move",
    "git stash": "echo x >> tests/app.py && git stash -q && git stash pop -q",
    "a branch": "git switch -qc topic && git add -A && git commit -qm all",
    "a worktree": 'git worktree add -q "$(mktemp -d)/tree" && git worktree prune',
    "caches": "mkdir ~/.cache/pip ~/.npm/_cacache",
    "a named cache": "touch ~/tools/store/x",
}


def test_an_ordinary_day_works(shop, tmp_path):
    for name in (
        "web/dist/old.js",
        "node_modules/left/index.js",
        "main.o",
        "web/debug/CMakeCache.txt",
    ):
        shop.write(name)
    shop.write("web/debug/.gitignore", "*\n")
    shop.write("uploads/.gitignore", "*\n!.gitignore\n")
    shop.write("log/.gitignore", "*\n!.*\n")
    shop.write("log/.keep")
    shop.write("log/test.log")
    shop.commit()
    (tmp_path / "tmp").mkdir()
    shop.env |= {"CL_SANDBOX_CACHES": "~/tools/store", "TMPDIR": str(tmp_path / "tmp")}
    shop.lease(*SCOPE, "--allow", "docs/")
    outcomes = {name: shop.fenced(command, code=None) for name, command in ORDINARY.items()}
    assert {name: one.stderr for name, one in outcomes.items() if one.returncode} == {}
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "command",
    [
        "rm README.md",
        "mv lib lib2",
        "touch lib/new.py",
        "chmod 600 lib/util.py",
        "echo x > src/link/util.py",
        "ln lib/util.py src/hard",
        "echo x >> notes.txt",
        "echo x >> .env",
        "echo x >> src/.env",
        "echo x >> build/.env",
        "echo {} > .claude/settings.local.json",
        "touch .codex/hooks.json",
        "git config core.fsmonitor true",
        "touch .husky/_/pre-commit",
        "mv .git .git2",
        "mv .context .context2",
        "touch ~/new",
        "rm data/a.csv",
        "rm -rf .local-db",
        "echo x >> samples/b.csv",
        "echo x >> ~/.cache/pypoetry/virtualenvs/other-AbCd1234-py3.11/lib/a.py",
        "touch ~/.cache/pre-commit/repo1/py_env-python3/new",
        "echo x >> ~/.cache/pre-commit/repo2/hook.sh",
        "touch ~/.cache/tool/env/new",
        "touch ~/.gradle/init.d/new.gradle",
        "echo x >> ~/.gradle/gradle.properties",
    ],
)
def test_what_exists_out_of_scope_cannot_be_changed(fenced_shop, command):
    before = fenced_shop.files()
    assert fenced_shop.fenced(command, code=None).returncode
    assert fenced_shop.files() == before


def test_the_caches_take_new_environments_and_gradle_has_its_folders(fenced_shop):
    made = ("pip/http", "pypoetry/virtualenvs/new", "pre-commit/repo3", "pre-commit/repo2/py_env-3")
    folders = [f"~/.cache/{name}" for name in made]
    folders += [f"~/.gradle/{name}/new" for name in ("native", "daemon", ".tmp", "wrapper")]
    fenced_shop.fenced(f"mkdir -p {' '.join(folders)} && echo x >> ~/.cache/pre-commit/db.db")


def test_a_read_only_lease_keeps_ignored_data_and_what_a_gate_made_stays_its_own(shop):
    shop.write(".git/info/exclude", "data/\nreports/\n")
    shop.write("data/a.csv")
    gate = "mkdir -p reports && echo ran >> reports/last"
    shop.write("tidy.sh", "rm data/a.csv || echo kept")
    result = shop.run_sandboxed("sh tidy.sh", "--read-only", "--gate", gate)
    assert result.stdout == "kept\n" and (shop.root / "data/a.csv").exists()
    assert (shop.root / "reports/last").read_text() == "ran\nran\n"


IN_THE_HOME = (
    "~/.cache/pypoetry/virtualenvs/other-AbCd1234-py3.11/lib/a.py",
    *(f"~/.cache/pre-commit/{n}" for n in ("db.db", "repo1/py_env-python3/a.py", "repo2/hook.sh")),
    *(
        "~/.cache/tool/env/pyvenv.cfg",
        "~/.gradle/init.d/mine.gradle",
        "~/.gradle/gradle.properties",
    ),
)


@pytest.fixture(scope="module")
def fenced_shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop")).stock()
    for name in ("notes.txt", ".env", "src/.env", "build/.env"):
        shop.write(name, "mine\n")
    shop.write(".git/info/exclude", "data/\n.local-db/\n")
    shop.write("samples/.gitignore", "*\n!.gitignore\n")
    shop.git("add", "samples")
    for name in ("data/a.csv", ".local-db/rows", "samples/b.csv", *IN_THE_HOME):
        shop.write(name.replace("~", str(shop.home)), "mine\n")
    (shop.root / "src/link").symlink_to("../lib")
    shop.write(".husky/_/.gitignore", "*\n")
    shop.git("config", "core.hooksPath", ".husky/_")
    shop.write(os.fsdecode(b"caf\xe9.txt"))
    shop.lease(*SCOPE, "--allow", "build/")
    return shop


def test_an_untracked_forbidden_path_is_hidden_and_git_does_not_mind(shop):
    secrets = ["private/a.txt", "src/draft [1].txt", "lib/state.bak", "dist/deep/old.bak"]
    secrets += [shop.home / ".aws/note", shop.home / "dotfiles/tool/note"]
    for name in (*secrets, "node_modules/pkg/its.bak"):
        shop.write(name, "unseen\n")
    (shop.home / ".config").symlink_to("dotfiles")
    (shop.home / "dotfiles/git").mkdir()
    (shop.home / "dotfiles/git/ignore").write_text("*.swp")
    entries = (
        "private/",
        "src/draft*",
        "*.bak",
        "src/vendor/",
        "~/.aws",
        "~/.config/tool",
        ".git/",
    )
    shop.lease(*(f"--forbid={entry}" for entry in entries))
    seen = shop.fenced(shlex.join(["cat", *map(str, secrets)]), code=1)
    assert seen.stdout == ""
    assert shop.fenced("cat src/vendor/lib.py node_modules/*/*").stdout == "VERSION = 1\nunseen\n"
    shop.fenced("echo x >> src/app.py; touch a.swp; git add -A && git commit -qm work")
    committed = shop.git("show", "--name-only", "--format=", "--", ":!.context").split()
    assert committed == ["src/app.py"]


def test_a_read_only_lease_can_look_and_test(shop):
    shop.lease("--read-only")
    shop.fenced("git status && python -m pytest -q -W error tests")
    assert shop.writable("src/app.py", "src/new.py", ".git/HEAD") == []


def test_a_worker_is_bound_by_its_issuers_scope_too(shop):
    shop.lease(*SCOPE, "--forbid", "src/vendor/")
    shop.enter(
        shop.json("handoff", "issue", "--task", "t", "--allow", "src/") | {"anchor": str(shop.root)}
    )
    names = ("src/app.py", "src/vendor/lib.py", "tests/test_app.py")
    assert shop.writable(*names) == ["src/app.py"]


def test_an_allowed_path_outside_the_repository(shop):
    for name in ("notes/a.md", "notes/id_rsa", "other/a.md"):
        shop.write(shop.home / name)
    shop.lease("--allow", "~/notes/", "--allow", "~/results/")
    names = [
        str(shop.home / n) for n in ("notes/a.md", "results/new", "notes/id_rsa", "other/a.md")
    ]
    assert shop.writable(*names, "src/app.py") == names[:2]


def test_a_submodule_is_fenced_within(shop, tmp_path):
    Shop(tmp_path, "part").stock()
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../part", "part")
    shop.lease("--allow", "part/src/")
    names = ("part/src/app.py", "part/lib/util.py", "part/.git", ".git/modules/part/hooks/x")
    assert shop.writable(*names) == ["part/src/app.py"]


def test_the_plan_follows_the_disk_and_never_loosens(shop):
    shop.lease(*SCOPE, "--forbid", "*.bak")
    shop.fenced("echo x > mine.txt; git rm -q --cached lib/util.py")
    shop.write("pulled/new.py")
    shop.git("add", "pulled")
    shop.write("late.bak", "unseen")
    assert shop.writable("mine.txt", "lib/util.py", "pulled/new.py", "late.bak") == ["mine.txt"]


def test_other_worktrees_are_read_only_until_the_agent_works_there(shop, tmp_path):
    tree = tmp_path / "tree"
    shop.git("worktree", "add", "-q", tree)
    shop.lease(*SCOPE)
    names = [str(tree / name) for name in ("src/app.py", "lib/util.py", ".git")]
    assert shop.writable(*names) == []
    shop.fenced("echo x >> src/app.py && git commit -qam work", cwd=tree)
    assert shop.writable(*names, "lib/util.py", ".git/worktrees/tree/commondir") == names[:1]


def test_a_crowded_folder_is_closed_and_keeps_its_allowed_paths(shop):
    for number in range(300):
        shop.write(f"packages/p{number}/index.js")
    shop.commit()
    shop.lease("--allow", "packages/p7/", "--allow", "packages/new/")
    names = ("packages/p7/index.js", "packages/new/x", "new-in-root", "packages/p8/index.js")
    assert shop.writable(*names) == list(names[:3])
    assert len(shop.plan()) < 40


def test_a_scope_that_no_sandbox_could_hold_is_refused(shop):
    shop.lease(*SCOPE)
    with mock.patch.object(bubblewrap, "MOST_ENTRIES", 3), pytest.raises(Refused, match="mounts"):
        shop.fenced("true")


def test_a_folder_that_is_no_repository(shop):
    shop.run("rm", "-rf", ".git")
    shop.lease(*SCOPE)
    assert shop.writable("src/app.py", "lib/util.py", ".context/config.yaml") == ["src/app.py"]


def test_explain_prints_the_plan_and_writes_nothing(shop):
    shop.write("private/a.txt")
    shop.lease(*SCOPE, "--forbid", "private/")
    before = sorted(shop.root.rglob("*"))
    lines = shop.cl("explain", "--sandbox").stdout.splitlines()
    assert {"  write  .", "  read   ./lib", "  deny   ./private", "  read   ./.git/hooks"} <= {
        *lines
    }
    assert sorted(shop.root.rglob("*")) == before
    own = shop.plan()
    shop.leave()
    asked = shop.json("explain", "--sandbox", *SCOPE, "--forbid", "private/")["plan"]
    assert [entry["access"] for entry in asked] == list(own.values())
    assert "--alow" in shop.cl("explain", "--sandbox", "--alow", "src/", code=2).stderr


def test_notes_that_are_kept_in_the_checkout_stay_open_as_in_the_hook(shop):
    shop.configure(memory={"store": "notes"})
    names = ["notes/a.md", "notes/ledger.jsonl"]
    for name in names:
        shop.write(name)
    shop.commit()
    shop.lease(*SCOPE)
    assert shop.writable(*names) == names[:1]

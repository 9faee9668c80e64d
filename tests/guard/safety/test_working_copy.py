"""The rules for a run that works in its own copy. The commands are text, and none is run."""

import json
import re

import pytest

from tests.guard_cases import PROFILES, Bench
from tests.project import CL

PUBLISHING = """\
git push
git -C . push -u origin HEAD:main
git push --tags ../source
git subtree push --prefix docs origin pages
npm test && npm publish --access public
pnpm -r publish
yarn npm publish
npm run deploy
npx changeset publish
npx semantic-release
cargo publish -p core
uv publish
poetry publish --build
python -m twine upload dist/a.whl
gem push a.gem
./gradlew publishToSonatype
mvn clean deploy
dotnet nuget push a.nupkg
docker push example/app
docker buildx build --push -t example/app .
gh pr merge 7 --squash
gh -R a/b pr create --fill
gh release create v1
gh api repos/a/b/issues -f title=x
glab mr merge 7
vercel --prod
fly deploy
ssh build.example.com 'cd shop && git push'"""
STAYING = """\
git fetch origin && git rebase origin/main
git push --dry-run
git init --bare /tmp/try.git && git push /tmp/try.git
git commit -m 'git push'
npm publish --dry-run
npm pack
npm run db:migrate:deploy
cargo publish -n
./gradlew publishToMavenLocal
dotnet publish -c Release
make release
docker build -t example/app .
gh pr view 7
gh pr checkout 7
gh api repos/a/b
vercel build --prod
git checkout HEAD~1 -- tests; git restore --source main src/app.py
git stash clear; git stash drop; git branch -D side; git tag -d v1
cat {source}/README.md; git -C {source} log; cp {source}/README.md docs/"""
IN_THE_SOURCE = """\
echo x > {source}/README.md
cd {source} && sed -i s/a/b/ README.md
git -C {source} commit -am x
git -C {source} stash clear
cd {source}; npm install
@Write {"file_path": "{source}/new.py", "content": ""}"""


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("copy"))
    source = bench.root.with_name("source")
    (source / ".git").mkdir(parents=True)
    (source / ".git/HEAD").touch()
    bench.places = bench.places.replace(source=str(source))
    return bench


@pytest.mark.parametrize("command", PUBLISHING.splitlines())
def test_only_a_run_in_its_own_copy_may_not_publish(copy, bench, command):
    assert copy.blocks(command) == ["publish"]
    assert copy.blocks(command, exempt=["publish"]) == []
    assert bench.blocks(command) == []


@pytest.mark.parametrize("command", STAYING.splitlines())
def test_work_that_stays_in_the_copy_passes_without_a_word(copy, command):
    assert copy.verdict(command.replace("{source}", copy.places.source)).rules == ()


@pytest.mark.parametrize("call", IN_THE_SOURCE.splitlines())
def test_the_persons_checkout_cannot_be_changed(copy, call):
    call, rule = call.replace("{source}", copy.places.source), "outside-working-copy"
    assert rule in copy.blocks(call, PROFILES["destructive"], exempt=[rule])


def test_the_hook_knows_a_runs_copy(project):
    project.commit()
    agent = project.home / "agent.sh"
    agent.write_text(
        "".join(
            f"echo '{json.dumps({'tool_name': 'Bash', 'tool_input': {'command': command}})}'"
            f" | {CL} hook pre_tool_use --runtime claude >> {project.home}/answers\n"
            for command in ("git push", "git stash clear", f"touch {project.root}/new")
        )
    )
    project.cl("run", "--worktree", "try", "--", "sh", agent, code=None)
    rules = re.findall(r"\[([a-z-]+)\]", (project.home / "answers").read_text())
    assert rules == ["publish", "outside-working-copy"]


@pytest.mark.parametrize(("kept", "is_blocked"), [(None, True), ("", False), ("NPM_TOKEN", True)])
def test_env_is_refused_only_if_the_sandbox_leaves_it_a_secret(bench, kept, is_blocked):
    env = {"NPM_TOKEN": "an1nvented0ne" * 3} | ({} if kept is None else {"CL_SANDBOX_KEEPS": kept})
    assert bool(bench.blocks(bench.shell("env", env))) == is_blocked

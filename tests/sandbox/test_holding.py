"""The sandbox that is held open fences as a new one would."""

import pytest

from context_lifecycle.sandbox.building import build
from context_lifecycle.sandbox.calls import keep_current
from context_lifecycle.sandbox.entrance import held_open
from context_lifecycle.sandbox.fence_files import FenceFiles
from tests.sandbox.shop import SCOPE


@pytest.fixture
def enter(shop):
    """Runs a command as Claude Code would, after the hook."""
    shop.lease(*SCOPE)
    session = shop.session()
    files = FenceFiles(session.paths.sandbox)

    def run(command, cwd=shop.root):
        keep_current(session, str(cwd))
        return shop.run("sh", files.entrance, "sh", "-c", command, cwd=cwd, code=None)

    with shop.inside():
        build(session, str(shop.root), afresh=True)
        with held_open(files, has_network=True):
            if "nsenter" not in shop.run("cat", files.entrance).stdout:
                pytest.skip("nsenter cannot join a sandbox here")
            yield run


def test_a_command_joins_it_in_its_own_folder_with_no_capability(shop, enter):
    assert enter("echo x > made", cwd=shop.root / "src").returncode == 0
    assert "Read-only" in enter("echo x >> util.py", cwd=shop.root / "lib").stderr
    status = enter("grep -E 'CapEff|NoNewPrivs' /proc/self/status").stdout.split()
    assert status == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert (shop.root / "src/made").exists()


def test_a_file_that_is_replaced_from_outside_is_fenced_again(shop, enter):
    shop.write("README.md.new", "edited\n").replace(shop.root / "README.md")
    assert "Read-only" in enter("echo x >> README.md").stderr


def test_a_change_of_plan_binds_the_next_command(shop, enter):
    shop.write("pulled.py")
    shop.git("add", "pulled.py")
    assert "Read-only" in enter("echo x >> pulled.py").stderr

"""The sandbox that is held open fences as a new one would."""

import socket

import pytest

from context_lifecycle.sandbox.building import build
from context_lifecycle.sandbox.calls import keep_current
from context_lifecycle.sandbox.entrance import held_open
from context_lifecycle.sandbox.fence_files import FenceFiles
from tests.sandbox.shop import SCOPE


@pytest.fixture
def enter(shop, request):
    """Runs a command as Claude Code would, after the hook."""
    shop.lease(*SCOPE, *getattr(request, "param", ()))
    session = shop.session()
    files = FenceFiles(session.paths.sandbox)

    def run(command, cwd=shop.root):
        keep_current(session, str(cwd))
        return shop.run("sh", files.entrance, "sh", "-c", command, cwd=cwd, code=None)

    with shop.inside():
        fence = build(session, str(shop.root), afresh=True)
        with held_open(files, fence.has_network):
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


@pytest.mark.parametrize("enter", [["--no-network"]], indirect=True)
def test_without_the_network_one_loopback_lasts_through_a_change_of_plan(shop, enter):
    shop.write(
        "src/serve.py",
        "import socket\nwith socket.create_server(('127.0.0.1', 0)) as s:\n"
        "    print(s.getsockname()[1], flush=True); s.settimeout(60); s.accept(); s.accept()\n",
    )
    shop.write(
        "src/call.py", "import socket, sys\nsocket.create_connection(('127.0.0.1', sys.argv[1]))"
    )
    enter("python src/serve.py > src/port 2>&1 & until [ -s src/port ]; do sleep 0.1; done")
    with socket.create_server(("127.0.0.1", 0)) as outside:
        for name in ("lib/util.py", "pulled.py"):
            shop.write(name)
            shop.git("add", name)
            assert "Read-only" in enter(f"echo x >> {name}").stderr
            assert enter("python src/call.py $(cat src/port)").returncode == 0
            assert enter(f"python src/call.py {outside.getsockname()[1]} 2>&-").returncode == 1

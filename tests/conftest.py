import gc
import os
import signal
from unittest import mock

import pytest
from hypothesis import settings

from tests.guard_cases import Bench
from tests.host import Host
from tests.hosts.drivers import DRIVERS, Claude, Codex, client_program
from tests.project import Project
from tests.workplace import Workplace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and its children would inherit that from the tests that send one.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or every collection walks through all the tests and libraries


@pytest.fixture
def claude_bin():
    return client_program("claude")


@pytest.fixture
def codex_bin():
    return client_program("codex")


@pytest.fixture
def repo(tmp_path):
    """A Git repository that `cl` has not been set up in."""
    project = Project(tmp_path)
    project.git("init", "-q", "-b", "main")
    project.write("README.md", "# app\n")
    project.write("src/app.py", "print('app')\n")
    project.commit("first")
    return project


@pytest.fixture
def project(repo):
    """The same, after `cl init` for both clients."""
    repo.quick("init", "--runtime", "claude", "--runtime", "codex")
    repo.commit("set up cl")
    repo.compile_prices()
    return repo


@pytest.fixture
def host(project):
    """A stand-in Claude Code in that project."""
    return Host(project)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """The guard cases' repository, judged in this process. It is shared, so leave it unchanged."""
    return Bench(tmp_path_factory.mktemp("bench"))


@pytest.fixture(params=DRIVERS)
def client(request, project):
    request.getfixturevalue(f"{request.param}_bin")
    return DRIVERS[request.param](project)


@pytest.fixture
def claude(claude_bin, project):
    return Claude(project)


@pytest.fixture
def codex(codex_bin, project):
    return Codex(project)


@pytest.fixture
def place(tmp_path):
    """A repository under the default preset."""
    return Workplace(tmp_path).set_up()


@pytest.fixture
def ci(tmp_path):
    return Workplace(tmp_path).set_up("ci-investigator")


@pytest.fixture(scope="module")
def scratch_environment(tmp_path_factory):
    """The library, called in this process, gets an environment of its own."""
    scratch = {"HOME": str(tmp_path_factory.mktemp("home")), "PATH": os.defpath, "CL_DEBUG": "1"}
    with mock.patch.dict(os.environ, scratch, clear=True):
        yield

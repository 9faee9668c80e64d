import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True, scope="module")
def scratch_environment(tmp_path_factory):
    """These tests call the library in this process, so it gets an environment of its own."""
    scratch = {"HOME": str(tmp_path_factory.mktemp("home")), "PATH": os.defpath, "CL_DEBUG": "1"}
    with mock.patch.dict(os.environ, scratch, clear=True):
        yield

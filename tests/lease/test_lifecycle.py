"""Renewing a lease, on an unlucky day."""

import time
from unittest import mock

import pytest

from context_lifecycle.hooks import Limits
from context_lifecycle.lifecycle import leases, opening
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.session.state import Session
from tests.inline import denial, fire, make_anchor

pytestmark = pytest.mark.usefixtures("scratch_environment")


def test_a_renewal_stays_under_the_configs_cap(project):
    project.configure(loop={"max_cycle_minutes": 5})
    project.start()
    project.quick("lease", "renew", "--minutes", "100")
    assert 5 <= project.json("status")["limits"]["minutes"] < 6


@pytest.mark.parametrize("amount", ["inf", "nan", "1e300", "0"])
def test_minutes_that_make_no_sense_are_refused_by_name(project, amount):
    project.start()
    assert "--minutes" in project.quick("lease", "renew", "--minutes", amount, code=2).stderr


def test_after_a_night_the_notice_comes_near_the_end_of_the_new_grant(tmp_path):
    paths = opening.start(make_anchor(tmp_path), LeaseRequest(budgets={"minutes": 30})).paths
    morning = time.time() + 8 * 3_600

    def warns_after(minutes):
        with mock.patch("time.time", return_value=morning + minutes * 60):
            answer = fire(paths, "pre_tool_use", tool_name="Read", tool_input={"file_path": "a"})
        return "running low" in str(answer)

    with mock.patch("time.time", return_value=morning):
        leases.renew(Session(paths), LeaseRequest())
    assert [warns_after(minutes) for minutes in (0.01, 23, 28)] == [False, False, True]


def test_a_renewal_during_a_resume_leaves_one_session_working(tmp_path):
    old, settle = (
        opening.start(make_anchor(tmp_path), LeaseRequest()).paths,
        opening.save_unsaved_work,
    )

    def renew_meanwhile(session, **options):
        leases.renew(Session(old), LeaseRequest())
        return settle(session, **options)

    with mock.patch.object(opening, "save_unsaved_work", renew_meanwhile):
        new = opening.resume(Session(old), LeaseRequest()).paths
    assert [bool(denial(paths, "Read", file_path="a")) for paths in (old, new)] == [True, False]


def test_after_git_clean_the_session_can_checkpoint_and_a_renewal_keeps_its_scope(project, host):
    project.start("--forbid", "infra/")
    host.write("src/new.py")
    project.git("clean", "-fdxq")
    assert "[lease-journal-lost]" in host.read().reason
    assert "is saved" in host.bash("cl checkpoint --summary 'The files were cleaned.'").context
    project.quick("lease", "renew")
    assert [host.write(name).allowed for name in ("src/a", "infra/a")] == [True, False]


def test_a_limit_with_an_unknown_name_is_refused():
    with pytest.raises(TypeError, match="max_tool_calls"):
        Limits(max_tool_calls=3)

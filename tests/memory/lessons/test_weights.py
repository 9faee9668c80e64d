from pathlib import Path

import pytest

HEAVY = ("held",) * 4


def test_each_signals_points(desk):
    lesson, weight = desk.active(), 0
    points = {"reused": 2, "accepted": 1, "held": 3, "faster": 2, "clean": 2, "failed": -3}
    for signal, change in points.items():
        weight += change
        given = desk.json("lesson", "feedback", lesson, signal)
        assert (given["weight"], given["key"]) == (weight, weight >= 10)
    assert "held +3" in desk.cl("lesson", "show", lesson)


def test_each_signal_decays_from_its_own_day_and_reading_writes_nothing(desk):
    lesson = desk.active("Oil the loom", *HEAVY)
    before = desk.files()
    for day, weight, is_key in [(31, 11.4, True), (61, 10.83, True), (121, 9.77, False)]:
        desk.at(day)
        assert desk.show(lesson, "weight", "key") == (weight, is_key)
    assert desk.files() == before
    desk.praise(lesson, "accepted")
    desk.at(151)
    assert desk.show(lesson, "weight") == pytest.approx(12 * 0.95**5 + 0.95, abs=0.005)


def test_weight_does_not_make_a_provisional_lesson_key(desk):
    lesson = desk.add()["id"]
    desk.praise(lesson, *HEAVY)
    assert desk.show(lesson, "status", "weight", "key") == ("provisional", 12, False)


def test_an_agent_gives_each_signal_once_a_session(desk):
    lesson = desk.active()
    for _ in range(2):
        desk.setenv(CLAUDECODE=1, CL_SESSION_ID=desk.worked(calls=0).paths.session_id)
        desk.praise(lesson, "held", "held")
    assert desk.show(lesson, "weight") == 6


def test_a_role_keeps_five_key_and_ten_recent_and_the_archive_is_still_found(desk):
    lessons = []
    for number in range(17):
        desk.at(day=1, hours=number)
        signals = HEAVY if number > 10 else ()
        lessons.append(desk.active(f"Oil gear{number}", *signals, role="db", tag=f"shelf{number}"))
    other = desk.active("Oil the loom", role="docs")
    summary = desk.json("role", "show", "database")
    assert (summary["key"], summary["recent"], summary["archived"]) == (5, 10, 2)
    archived = desk.json("lesson", "list", "--status", "archived")["lessons"]
    assert {each["id"] for each in archived} == set(lessons[:2])
    assert {Path(each["path"]).parent.name for each in archived} == {"archive"}
    assert desk.show(other, "status") == "active"
    assert [e["id"] for e in desk.json("lesson", "list", "--tag", "Shelf0")["lessons"]] == lessons[
        :1
    ]
    assert desk.recalled("gear0") == lessons[:1]
    assert lessons[0] not in desk.cl("role", "route", "gear0", "--role", "db")
    desk.at(day=2)
    desk.praise(lessons[0], "reused")
    assert [desk.show(each, "status") for each in lessons[:3]] == ["active", "archived", "archived"]
    assert "No problems" in desk.cl("memory", "check")


def test_a_bad_clock_is_named(desk):
    desk.setenv(CL_LESSON_CLOCK="soon")
    assert "CL_LESSON_CLOCK" in desk.cl("lesson", "list", code=2)

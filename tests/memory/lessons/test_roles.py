from pathlib import Path

import pytest
import yaml

from context_lifecycle.memory.routing import Roster, fingerprint
from tests.memory.notes import TOKEN

HEAVY = ("held",) * 4


@pytest.mark.parametrize(
    ("task", "role", "matched_by"),
    [
        ("Review the migration that drops a column", "review", "fixed"),
        ("Write tests for the checkout API", "testing", "fixed"),
        ("Ask the DBA about it", "database", "alias"),
        ("Add an index to the orders table in Postgres", "database", "domain"),
        ("Make the modal's button responsive", "frontend", "domain"),
        ("Deploy with Helm", "devops", "domain"),
        ("给数据库加一个迁移", "database", "domain"),
        ("Translate the onboarding emails", "translate-onboarding", "new"),
        ("please fix it", "general", "new"),
    ],
)
def test_routes(task, role, matched_by):
    route = Roster([]).route(task)
    assert (route.role.name, route.matched_by) == (role, matched_by)


def test_a_fingerprint_holds_no_secret():
    marks = fingerprint(f"Use {TOKEN} for the Django migration on Postgres")
    assert vars(marks) == {
        "keywords": ["django", "migration", "postgres"],
        "stack": ["python", "postgres"],
        "domain": "database",
    }


def test_a_role_is_registered_once(desk):
    tasks = [
        ["Translate the onboarding emails into French"],
        ["translate marketing emails to German"],
        ["Refund an order", "--role", "Payments"],
        ["Settle a dispute", "--role", "payment-engineer"],
        ["Chase late payments"],
        ["Drop a column", "--role", "db"],
        ["Rename the orders table's column in Postgres"],
    ]
    created = [desk.json("role", "route", *task)["created"] for task in tasks]
    assert created == [True, False, True, False, False, True, False]
    names = [role["name"] for role in desk.json("role", "list")["roles"]]
    assert names == ["translate-onboarding", "payments", "database"]


def test_a_learnt_recipe_outranks_a_fixed_one(desk):
    desk.cl("role", "route", "Review the invoice rounding", "--role", "billing")
    routed = desk.json("role", "route", "review this invoice's rounding")
    assert (routed["role"], routed["matched_by"]) == ("billing", "learnt")


def test_key_lessons_are_inherited_by_related_roles_only(desk):
    key = desk.active("Lock rows in id order", *HEAVY, role="database", trigger="deadlock")
    desk.active("Name constraints", role="database", trigger="constraint")
    assert desk.json("role", "route", "Add a webhook endpoint")["lessons"] == [key]
    assert desk.json("role", "route", "Style the modal")["lessons"] == []


def test_the_prompt_is_about_700_tokens_however_much_there_is(desk):
    sizes = [len(desk.json("role", "route", "Add an index to the orders table")["prompt"])]
    for number in range(6):
        words = " ".join(f"w{number}x{each}" for each in range(80))
        desk.active(words, *HEAVY, role="database")
    sizes.append(len(desk.json("role", "route", "Add an index " + "again " * 999)["prompt"]))
    assert all(550 < size / 4 < 900 for size in sizes), sizes


def test_export_writes_a_subagent_file_and_spares_the_users_own(desk):
    lesson = desk.active(role="testing")
    file = Path(desk.json("role", "export", "tester")["path"])
    _, head, body = file.read_text().split("---\n", 2)
    assert file == desk.project.root / ".claude/agents/testing.md"
    assert yaml.safe_load(head).keys() == {"name", "description"} and lesson in body
    file.write_text("mine")
    assert "did not write it" in desk.cl("role", "export", "testing", code=1)
    desk.praise(lesson, "held")
    assert file.read_text() == "mine"
    assert "no role" in desk.cl("role", "export", "../../x", code=1)

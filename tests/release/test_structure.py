"""The shape that docs/architecture.md describes."""

import ast
import re
from collections import Counter

import networkx
import pytest

from context_lifecycle import hooks, models
from context_lifecycle.guard import catalogue
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.models.handoff import Renewal
from tests.project import ROOT

SOURCE = ROOT / "src/context_lifecycle"
# Each package may import those before it.
LAYERS = (
    *("io", "guard", "shell", "testing", "hosts", "hooks", "models", "config", "session"),
    *("sandbox", "spend", "changes", "memory", "lifecycle", "workspace", "views", "watch"),
    *("setup", "run", "hook", "cli"),
)
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted(SOURCE.rglob("*.py"))
}


def _run_time_nodes(node):
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from _run_time_nodes(child)


def _imports(tree):
    """The package's modules that a file imports when it runs, inside functions too."""
    for node in _run_time_nodes(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("context_lifecycle"):
            module = node.module.partition(".")[2]
            for alias in node.names:
                named = f"{module}.{alias.name}".lstrip(".")
                yield named if named in TREES else module


IMPORTS = networkx.DiGraph(
    (name, other) for name, tree in TREES.items() for other in _imports(tree) if other in TREES
)


def test_no_files_import_each_other_in_a_circle():
    assert [ring for ring in networkx.strongly_connected_components(IMPORTS) if len(ring) > 1] == []


def test_packages_import_one_way():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(LAYERS)

    def rank(module):
        package = module.partition(".")[0]
        return LAYERS.index(package) if package in LAYERS else -1

    upward = [edge for edge in IMPORTS.edges if rank(edge[0]) < rank(edge[1])]
    assert [edge for edge in upward if edge[0] != "__main__"] == []


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_"
    )
    assert [name for name, times in names.items() if times > 1] == []


def test_only_the_transition_table_sets_a_leases_state():
    setters = {
        name
        for name, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg in ("closed", "halted")
    }
    assert setters == set()


def test_only_one_module_builds_paths_in_the_state_folders():
    built = re.compile(r"\{(?:[\w.]*paths\.tmp|(?:tmp|user_state)_dir\([\w.]*\))\}/")
    builders = {name for name, tree in TREES.items() if built.search(ast.unparse(tree))}
    assert builders <= {"config.paths"}


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=list(BUDGETS))
def test_a_budgets_row_has_its_typed_fields_and_its_rule(budget):
    assert getattr(hooks.Limits(), budget.name) is None
    assert budget.name == "minutes" or getattr(hooks.Usage(), budget.name) == 0
    assert getattr(models.Lease(), budget.field) == budget.no_limit
    assert (budget.name in Renewal.model_fields) == budget.adds_up
    assert not budget.rule or budget.field in catalogue.LEASE_RULES[budget.rule]

"""Routes a task to a role by its words, and compares words with lessons. It needs no model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from context_lifecycle.errors import UsageError
from context_lifecycle.memory.lessons import GENERAL, Content, Row
from context_lifecycle.memory.vocabulary import TASK_WORDS, name_words, search_terms, slug
from context_lifecycle.record import Record
from context_lifecycle.secrets import REDACTED, redact

# The built-in domains, recipes and stacks. Lists of words and phrases are split on commas.


class Domain(NamedTuple):
    """A kind of work. Its role bears its name."""

    aliases: str
    signs: str
    related: str
    method: tuple[str, ...]


DOMAINS = {
    "database": Domain(
        "db, dba, sql",
        "migration, schema, query, index, table, column, transaction, postgres, postgresql, "
        "mysql, sqlite, mongodb, redis, orm, alembic, prisma, 数据库, 迁移",
        "backend, data",
        (
            "Read the current schema and its migrations before you change either.",
            "Make each migration reversible, and safe while the old code is still running.",
            "Try it on a throwaway database that has rows in it, never on a shared one.",
            "Judge a query by its plan, and name any lock that a change will take.",
        ),
    ),
    "backend": Domain(
        "back-end, server",
        "api, endpoint, rest, graphql, grpc, handler, route, service, middleware, webhook, queue, "
        "request, django, flask, fastapi, express, rails, 后端, 接口",
        "database, security",
        (
            "Trace one request from its entry point to storage before you edit.",
            "Keep existing callers working, and say so if a contract has to change.",
            "Validate input at the edge, and make whatever may be retried idempotent.",
            "Test the failure paths too: bad input, a time-out, a missing record.",
        ),
    ),
    "frontend": Domain(
        "front-end, ui, ux",
        "component, css, html, button, form, layout, page, modal, browser, responsive, "
        "accessibility, react, vue, svelte, angular, tailwind, 前端, 页面",
        "mobile",
        (
            "Reuse the project's components and styles before you add new ones.",
            "Cover the loading, empty and error states as well as the usual one.",
            "Keep it usable by keyboard and on a narrow screen.",
            "Look at the rendered result if you can, and say so if you could not.",
        ),
    ),
    "mobile": Domain(
        "ios, android",
        "swift, swiftui, kotlin, flutter, xcode, react native, app store",
        "frontend",
        (
            "Check the oldest system version that the app supports before you use an API.",
            "Keep slow work off the main thread, and expect the network to drop.",
            "Handle a refused permission, and the app being suspended midway.",
            "Say which devices or simulators you ran it on.",
        ),
    ),
    "testing": Domain(
        "tester, qa, test-engineer",
        "test, pytest, jest, vitest, playwright, coverage, fixture, mock, assertion, 测试",
        "debugging, review",
        (
            "See each new test fail for the right reason before you make it pass.",
            "Test behaviour through public interfaces, and prefer real collaborators to mocks.",
            "Remove the cause of flakiness, such as time, order or shared state. Add no retries.",
            "Never weaken or skip a test to get a pass.",
        ),
    ),
    "debugging": Domain(
        "debugger, troubleshooter",
        "bug, crash, error, exception, traceback, regression, hang, deadlock, broken, 报错, 调试",
        "testing, performance",
        (
            "Reproduce the fault first, with the smallest input that shows it.",
            "Test one hypothesis at a time, and keep a list of those that you ruled out.",
            "Fix the cause, then look for the same mistake elsewhere.",
            "Leave a test that fails without the fix.",
        ),
    ),
    "review": Domain(
        "reviewer, code-reviewer",
        "diff, pull request, pr, critique, 审查",
        "security, testing, refactoring",
        (
            "Read the whole change, and the code that calls it, before you comment.",
            "Put correctness and loss of data first, and style last.",
            "Give each finding a file, a line and an input that shows it.",
            "Change nothing unless the task asks you to.",
        ),
    ),
    "security": Domain(
        "appsec, security-auditor",
        "auth, authentication, authorization, oauth, jwt, password, secret, encryption, xss, "
        "csrf, injection, permission, 安全",
        "backend, review",
        (
            "Follow untrusted input from where it enters to where it is used.",
            "Check authorisation on the server, for every object that a request names.",
            "Use the platform's own cryptography and escaping, never your own.",
            "Rank findings by harm, and never print a secret that you come across.",
        ),
    ),
    "performance": Domain(
        "perf",
        "slow, latency, throughput, profile, benchmark, optimize, optimise, cache, leak, 性能",
        "debugging, database",
        (
            "Measure first, on a workload like the real one, and keep the command.",
            "Profile to find where the time goes, and change only that.",
            "Show that the output is the same before and after.",
            "Report figures from several runs, with their spread.",
        ),
    ),
    "devops": Domain(
        "ops, sre, infra, infrastructure",
        "deploy, docker, dockerfile, kubernetes, k8s, helm, terraform, ansible, ci, workflow, "
        "github actions, nginx, aws, release, container, 部署",
        "security",
        (
            "Show a plan or a dry run before anything that changes a live system.",
            "Pin versions, and make each step safe to run twice.",
            "Keep secrets out of files, images and logs.",
            "State how to roll the change back.",
        ),
    ),
    "data": Domain(
        "data-engineer, data-scientist, ml, analytics",
        "etl, dataset, dataframe, csv, parquet, pandas, spark, notebook, training, pytorch, 数据集",
        "database",
        (
            "Look at real rows before you trust a column's name or type.",
            "Count the rows going into and out of each step, and explain any loss.",
            "Leave the source data as it is, and make each run repeatable.",
            "Keep whatever you evaluate on out of whatever you fit on.",
        ),
    ),
    "docs": Domain(
        "documentation, writer, technical-writer",
        "readme, tutorial, guide, changelog, docstring, manual, document, 文档",
        "",
        (
            "Check each statement against the code, and run each command that you show.",
            "Begin with what the reader came to do.",
            "State a fact once, and link to it from elsewhere.",
            "Follow the project's terms and tone.",
        ),
    ),
    "refactoring": Domain(
        "refactorer",
        "rename, extract, simplify, cleanup, duplication, restructure, 重构",
        "review, testing",
        (
            "Run the tests first, so that you know what passed before.",
            "Change structure or behaviour, never both in one step.",
            "Find every user of what you move, strings and configuration included.",
            "Delete what the change leaves unused.",
        ),
    ),
}

GENERAL_METHOD = (
    "Find out how the project already does this kind of thing, and follow it.",
    "State what done means before you begin.",
    "Work in small steps that you can check.",
    "Prefer the simplest change that does the whole job.",
)

# Phrases that settle the role, whatever the subject: reviewing a migration is a review.
FIXED_RECIPES = {
    "security": "security review, security audit, vulnerability, threat model, cve, sql injection",
    "review": "code review, review the, review this, review my, review pr",
    "testing": "write tests, add tests, unit tests, flaky, test coverage",
    "debugging": "debug, root cause, stack trace, bisect",
    "performance": "speed up, memory leak",
    "refactoring": "refactor",
}

STACKS = {
    "python": "python, py, pytest, django, flask, fastapi, pandas, pip, alembic, pytorch",
    "javascript": "javascript, js, jsx, node, npm, pnpm, jest, express",
    "typescript": "typescript, ts, tsx",
    "react": "react, jsx, tsx, nextjs",
    "vue": "vue, nuxt",
    "go": "golang, goroutine, go.mod",
    "rust": "rust, rs, cargo",
    "java": "java, maven, gradle",
    "kotlin": "kotlin, kt",
    "swift": "swift, swiftui, xcode",
    "ruby": "ruby, rb, rails",
    "php": "php, laravel",
    "c++": "c++, cpp, cmake",
    "c#": "c#, dotnet",
    "postgres": "postgres, postgresql, psql",
    "mysql": "mysql, mariadb",
    "sqlite": "sqlite",
    "redis": "redis",
    "docker": "docker, dockerfile",
    "kubernetes": "kubernetes, k8s, helm",
    "terraform": "terraform, tf",
    "aws": "aws, s3, ec2",
}


# Comparing a lesson with a prompt, a task or another lesson, by whole words.

MAX_PROMPT_CHARACTERS = 10_000
_SAME_LESSON = 0.75  # the share of their words that two lessons have in common
_ENDING = re.compile(r"(?<=...)(?:[yi]?(?:ions?|ings?|ed|es|s)|e|y)$|(?<=.....)[ey]?ments?$")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|avoid|without|dont)\b|n['’]t\b|[不别勿]")
_NEGATING_WORDS = frozenset(("not", "never", "no", "avoid", "don", "dont"))


def word_stem(word: str) -> str:
    """Stems just enough to make `migrate`, `migrated` and `migrations` one word."""
    return re.sub(r"(?<=..)([a-z])\1$", r"\1", _ENDING.sub("", word))


def subject_words(text: str) -> list[str]:
    """Returns the words that say what a text is about."""
    return [word for word in search_terms(text[:MAX_PROMPT_CHARACTERS]) if word not in TASK_WORDS]


@lru_cache(maxsize=64)
def stems(text: str) -> frozenset[str]:
    return frozenset(map(word_stem, search_terms(text[:MAX_PROMPT_CHARACTERS])))


@lru_cache(maxsize=64)
def phrase(text: str) -> str:
    """Returns its stems in order, between spaces, so that `in` compares whole words."""
    return f" {' '.join(map(word_stem, name_words(text[:MAX_PROMPT_CHARACTERS])))} "


def trigger_score(content: Content, prompt: str) -> tuple[int, int]:
    """Scores the best trigger; (0, 0) when none matches. With no triggers, `when` stands in."""
    return max(_score(trigger, prompt) for trigger in content.triggers or [content.when])


def _score(trigger: str, prompt: str) -> tuple[int, int]:
    words, heard = phrase(trigger), phrase(prompt)
    if trigger.startswith("^"):
        kind = 3 if words.strip() and words == heard else 0
    elif not stems(trigger):  # `how to` is in prompts on any subject
        kind = 0
    else:
        kind = 2 if words in heard else 1 if stems(trigger) <= stems(prompt) else 0
    return kind, len(words) if kind else 0


def fits(content: Content, task: str) -> bool:
    """Tells whether a trigger matches, or they share two words (one, if the task has no more)."""
    if any(trigger_score(content, task)):
        return True
    subject = set(map(word_stem, subject_words(task)))
    said = stems(" ".join([content.text, content.when, *content.triggers, *content.tags]))
    return bool(subject) and len(subject & said) >= min(2, len(subject))


def says_the_same(one: str, other: str) -> bool:
    if bool(_NEGATION.search(one)) != bool(_NEGATION.search(other)):
        return False
    ours, theirs = (stems(text) - _NEGATING_WORDS for text in (one, other))
    shared = len(ours & theirs) / len(ours | theirs) if ours | theirs else 0
    return shared >= _SAME_LESSON or phrase(one) == phrase(other)


def has_tag(content: Content, tag: str) -> bool:
    """Its triggers count as tags, so that a lesson with none is still found in the archive."""
    return any(phrase(tag) in phrase(each) for each in (*content.tags, *content.triggers))


# Routing a task to a role.

MAX_KEYWORDS = 5
MAX_NAME_CHARACTERS = 50
_SAME_TASK = 0.6  # the share of their keywords that a task and a learnt recipe have in common
_SIMILAR_TASK = 0.4  # enough to keep a second role from being made for the same kind of work
_TITLES = ("agent", "engineer", "developer", "dev", "expert", "specialist", "worker", "role")


class Fingerprint(Record):
    keywords: Sequence[str]
    stack: Sequence[str]
    domain: str  # empty: none of the built-in ones


class Role(Record):
    name: str
    domain: str = ""

    @property
    def aliases(self) -> list[str]:
        return _entries(DOMAINS[self.name].aliases) if self.name in DOMAINS else []

    def inherits_from(self, other: Role) -> bool:
        if other.name in (self.name, GENERAL):
            return True
        if self.domain not in DOMAINS or other.domain not in DOMAINS:
            return False
        pairs = ((self.domain, other.domain), (other.domain, self.domain))
        return any(one == two or one in _entries(DOMAINS[two].related) for one, two in pairs)


class Route(Record):
    role: Role
    matched_by: str  # learnt, fixed, alias, domain, similar, new or named
    fingerprint: Fingerprint


def _entries(listed: str) -> list[str]:
    return listed.split(", ") if listed else []


def _mentioned(entries: Iterable[str], text: str) -> list[str]:
    heard = phrase(text)
    return [entry for entry in entries if phrase(entry) in heard]


def _identity(name: str) -> str:
    """Returns the same key for `Payments`, `payment-agent` and `payments_engineer`."""
    words = slug(name).split("-")
    return "".join(sorted(map(word_stem, [word for word in words if word not in _TITLES] or words)))


def fingerprint(task: str) -> Fingerprint:
    signs = {
        name: _mentioned([name, *_entries(domain.aliases), *_entries(domain.signs)], task)
        for name, domain in DOMAINS.items()
    }
    domain = max(signs, key=lambda name: len(signs[name]))
    stack = [name for name, listed in STACKS.items() if _mentioned(_entries(listed), task)]
    known = phrase(" ".join(sign for found in signs.values() for sign in found))
    words = subject_words(redact(task).replace(REDACTED, ""))
    distinct = {
        word_stem(word): word for word in words if 1 < len(word) < 25 and not word.isdigit()
    }
    keywords = sorted(distinct.values(), key=lambda word: phrase(word) not in known)
    return Fingerprint(
        keywords=keywords[:MAX_KEYWORDS], stack=stack, domain=domain if signs[domain] else ""
    )


class Roster:
    """The roles that a store has registered, and the recipes that it has learnt."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.registered: dict[str, Role] = {}
        self.outcomes: Counter[tuple[str, bool]] = Counter()
        self._recipes: Counter[tuple[str, frozenset[str]]] = Counter()
        taught: dict[str, Row] = {}
        for number, row in enumerate(rows):
            if row["kind"] == "role" and (name := slug(row["role"])):
                self.registered.setdefault(name, Role(name=name, domain=row["domain"]))
            elif row["kind"] in ("recipe", "outcome"):  # a worker's last outcome is its only one
                taught[str(row.get("worker", number))] = row
        for row in taught.values():
            self._learn(row)

    def _learn(self, row: Row) -> None:
        recipe = row["role"], frozenset(word_stem(str(word)) for word in row["keywords"])
        # Re-inserted, so that the latest of two equal recipes wins.
        self._recipes[recipe] = self._recipes.pop(recipe, 0) + (1 if row.get("passed", 1) else -1)
        if row["kind"] == "outcome":
            self.outcomes[row["role"], row["passed"]] += 1

    @property
    def known(self) -> list[Role]:
        built_in = (Role(name=name, domain=name) for name in DOMAINS)
        return [*built_in, Role(name=GENERAL), *self.registered.values()]

    def find(self, name: str) -> Role | None:
        wanted = _identity(name)
        answering = (r for r in self.known if wanted in map(_identity, [r.name, *r.aliases]))
        return next(answering, None)

    def called(self, name: str, about: str = "") -> Role:
        """Returns the role of that name or alias, else a new one. `about` helps find its domain."""
        if role := self.find(name.strip() or GENERAL):
            return role
        if not 0 < len(slug(name)) <= MAX_NAME_CHARACTERS:
            problem = f"{name[:60]!r} cannot name a role."
            raise UsageError(problem, "use a word or two, such as database or release-manager.")
        return Role(name=slug(name), domain=fingerprint(name).domain or fingerprint(about).domain)

    def recipes_of(self, role: Role) -> list[frozenset[str]]:
        return [words for (name, words), n in self._recipes.items() if name == role.name and n > 0]

    def route(self, task: str, named: Role | None = None) -> Route:
        marks = fingerprint(task)
        if named:
            return Route(role=named, matched_by="named", fingerprint=marks)
        fixed = (name for name, said in FIXED_RECIPES.items() if _mentioned(_entries(said), task))
        steps = {
            "learnt": self.learnt_for(marks),
            "fixed": next(fixed, ""),
            "alias": self._named_in(task),
            "domain": marks.domain,
            "similar": self.learnt_for(marks, _SIMILAR_TASK),
            "new": "-".join(marks.keywords[:2]) or GENERAL,
        }
        matched_by, name = next(step for step in steps.items() if step[1])
        return Route(role=self.called(name), matched_by=matched_by, fingerprint=marks)

    def learnt_for(self, marks: Fingerprint, least_share: float = _SAME_TASK) -> str:
        words = frozenset(map(word_stem, marks.keywords))
        best, role = least_share, ""
        for (name, recipe), credit in self._recipes.items():
            shared = len(words & recipe) / max(len(words), len(recipe), 1)
            if credit > 0 and shared >= best:
                best, role = shared, name
        return role

    def _named_in(self, task: str) -> str:
        """Returns the role whose name or alias the task holds; a project's own go first."""
        names = {each: role.name for role in self.known for each in [role.name, *role.aliases]}
        found = _mentioned(names.keys() - {GENERAL, "data"}, task)  # these are in any task
        best = max(found, key=lambda e: (names[e] not in DOMAINS, len(e), e), default=None)
        return names[best] if best else ""

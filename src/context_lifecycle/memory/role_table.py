"""The built-in domains, recipes and stacks. Lists of words and phrases are split on commas."""

from __future__ import annotations

from typing import NamedTuple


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

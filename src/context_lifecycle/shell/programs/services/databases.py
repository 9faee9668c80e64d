"""Dropping, emptying or resetting a database by a tool. `statements.py` is for its shell."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.programs.services.patterns import Patterns

RULE = "destroy-database"
_RAILS = "db:drop|db:reset|db:purge|db:truncate_all|db:migrate:reset|db:seed:replant|db:schema:load"
_RAILS += "|db:structure:load|db:drop:*|db:reset:*|db:purge:*|db:schema:load:*"
_DOCTRINE = "doctrine:database:drop|d:d:d|doctrine:schema:drop|d:s:d"

PATTERNS: Patterns = {
    "dropdb pg_dropcluster": [""],
    "pg_restore": ["--clean|-c --dbname|-d"],
    "mysqladmin mariadb-admin": ["** drop"],
    "mongorestore mongoimport": ["--drop !--dryRun"],
    "prisma": ["migrate reset", "db push --force-reset|--accept-data-loss"],
    "supabase": ["db reset", "stop --no-backup", "migration down"],
    "drizzle-kit": ["push|push:* --force"],
    "rails rake": [
        f"** {_RAILS} !RAILS_ENV=test|-T|--tasks|-D|--describe|-n",
        "db:migrate version=0",
    ],
    "manage.py django-admin django": [
        "flush|reset_db|reset_schema",
        "migrate * zero !--plan|--fake",
    ],
    "artisan": ["migrate:fresh|migrate:refresh|migrate:reset|db:wipe !--env=testing"],
    "console": [f"{_DOCTRINE} --force|-f", "doctrine:fixtures:load|d:f:l !--append"],
    "mix": ["** ecto.drop|ecto.reset|ecto.drop,|ecto.reset,", "ecto.rollback --all"],
    "dotnet": ["ef database drop", "ef database update 0"],
    "dotnet-ef": ["database drop", "database update 0"],
    "alembic": ["downgrade base !--sql"],
    "flask": ["db downgrade base !--sql"],
    "sequelize sequelize-cli": ["db:drop|db:migrate:undo:all"],
    "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm": ["schema:drop"],
    "knex": ["migrate:rollback --all"],
    "flyway": ["** clean"],
    "liquibase": ["drop-all|dropall"],
    "diesel sqlx": ["database|db drop|reset"],
    "dbmate": ["drop"],
    "heroku": ["pg:reset|pg:backups:restore|pg:copy"],
    "firebase": ["firestore:delete --all-collections|--recursive|-r", "database:remove /"],
    "turso": ["db destroy"],
}
# With this setting a framework works on the database that its tests rebuild anyway.
SPARED_BY = {"RAILS_ENV": "test", "MIX_ENV": "test"}

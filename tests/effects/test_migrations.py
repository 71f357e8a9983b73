"""What the summary of a held migration says of its database."""

import pytest
from support.workspace import build_sample

from nightlatch.effects.scene import Database
from nightlatch.model.effects import Level

DATABASES = (
    Database("live", "postgres://prod.invalid/app", "production"),
    Database("dev", "postgres://localhost/dev", "development"),
    Database("file", "sqlite:///live.db", "production"),
)
LIVE, DEV = "postgres://u:hunter2@prod.invalid/app", "postgres://u:hunter2@localhost/dev"
NAMED = "production database postgres://prod.invalid:5432/app"
SCHEMA = {"prisma/schema.prisma": 'datasource db {\n  url = env("DATABASE_URL")\n}\n'}
ENV = {".env": f'DATABASE_URL="{LIVE}"\n'}
TWO = {**SCHEMA, ".env": f"DATABASE_URL={DEV}", ".env.production": f"DATABASE_URL={LIVE}"}
PARTS = "DB_CONNECTION=pgsql\nDB_HOST=prod.invalid\nDB_DATABASE=app\nDB_PASSWORD=hunter2\n"


@pytest.fixture
def summary(scratch):
    sample = build_sample(scratch)

    def of(files, command):
        sample.write(files)
        worst = sample.worst(command, databases=DATABASES)
        assert (worst.level, worst.rule.rpartition(".")[2]) == (Level.L3, "data")
        assert "hunter2" not in worst.summary + worst.target
        return worst.summary

    return of


@pytest.mark.parametrize(
    ("files", "command", "destroys"),
    [
        (SCHEMA | ENV, "npx prisma db push --force-reset", True),
        (SCHEMA | ENV, "npx prisma db push --accept-data-loss", True),
        (SCHEMA | ENV, "npx prisma migrate deploy", False),
        (
            {"b.prisma": 'url = env("PG")', ".env": f"PG={LIVE}"},
            "prisma migrate reset --schema b.prisma",
            True,
        ),
        (TWO, f"DATABASE_URL={LIVE} prisma migrate reset", True),
        (TWO, "dotenv -e .env.production -- prisma migrate reset", True),
        (TWO, "RAILS_ENV=production rails db:drop", True),
        ({"alembic.ini": f"# url = {DEV}\nsqlalchemy.url = {LIVE}"}, "alembic downgrade base", True),
        ({"site/settings.py": 'env("DATABASE_URL")', **ENV}, "django-admin migrate", False),
        ({".env": PARTS}, "php artisan migrate:fresh", True),
        ({".env": PARTS}, "php artisan migrate --force", False),
        ({".env": "H=prod.invalid\nDATABASE_URL=postgres://u:$PASS@${H}/app"}, "dbmate drop", True),
        ({}, "flyway -url='jdbc:postgresql://prod.invalid/app?user=a@b&password=x@hunter2' clean", True),
        ({}, "migrate -database 'postgres://u:a/b? hunter2@prod.invalid/app' up", False),
    ],
)
def test_it_names_production_and_asks_for_a_backup_if_it_destroys(summary, files, command, destroys):
    said = summary(files, command)
    assert (NAMED in said, "no backup" in said, "localhost" in said) == (True, destroys, False)


def test_other_kinds_are_named_too_and_so_is_each_of_several(summary):
    assert summary(TWO, "prisma migrate reset").endswith(
        "in the development database postgres://localhost:5432/dev (from DATABASE_URL in .env)"
    )
    said = summary({}, "export $(grep URL .env.production); prisma migrate reset")
    assert f"{NAMED} (from DATABASE_URL in .env.production) or the development database" in said
    assert "undeclared database mysql://h:3306/a" in summary({}, "migrate -database 'mysql://u@tcp(h)/a' up")
    assert "live.db (from the command). Nightlatch has no backup" in summary(
        {}, "dbmate -u sqlite:live.db drop"
    )


@pytest.mark.parametrize(
    "command",
    [
        "doppler run -- prisma migrate reset",
        "DATABASE_URL=$(cat notes.txt | rev) prisma migrate reset",
        "prisma migrate reset --schema missing.prisma",
        "dbmate --url $OTHER drop",
        "ssh web prisma migrate reset",
        "docker volume rm a",
    ],
)
def test_a_database_that_is_not_in_view_is_not_guessed(summary, command):
    assert summary(TWO, command).endswith("stored data")


def test_the_card_says_so_and_the_run_stays_clean(night):
    night.adopt('databases:\n  live: {url: "postgres://prod.invalid/app", kind: production}')
    night.write(SCHEMA | ENV)
    card = " ".join(night.cli("show", night.hold("npx prisma db push --force-reset")).out.split())
    assert (NAMED in card, "check for a fresh one" in card, "hunter2" in card) == (True, True, False)
    assert night.ask("curl https://x.invalid/").allowed

"""Tools whose commands are defined by the project's own files."""

import pytest
from support.workspace import build_sample

from nightlatch.effects.scene import Database
from nightlatch.model.effects import Level

RAKEFILE = """task default: [:job]
namespace :ops do
  task :last do
    sh "git VERB"
  end
end
task job: "ops:last"
task(:other) { puts 1 }
"""
GRADLE = """tasks.register<Exec>("last") {
    commandLine("git", "VERB")
}
task job(dependsOn: last) {
}
"""
NOX = (
    "def job(session):\n    session.run('git', 'VERB')\ndef other(session):\n    session.run('house-tool')\n"
)
DJANGO = "import os\nclass Command:\n    def handle(self, *args, **options):\n        os.system('git VERB')\n"
DATABASES = (
    Database("scratch", "postgres://localhost:59873/scratch", "disposable"),
    Database("live", "postgres://db.example.com/app", "production"),
)
SCRATCH = DATABASES[0].url


@pytest.fixture
def sample(scratch):
    return build_sample(scratch)


@pytest.mark.parametrize(
    ("command", "other", "name", "text"),
    [
        ("bundle exec rake", "rake other", "Rakefile", RAKEFILE),
        ("bin/rails job", "rails other", "lib/tasks/ops.rake", RAKEFILE.replace("\n", "\r\n")),
        ("./gradlew clean job", "gradle test", "build.gradle.kts", GRADLE),
        ("tox", "tox --help", "tox.ini", "[testenv]\ncommands =\n  py311: git VERB {posargs}\n"),
        (
            "tox -e a,job",
            "tox -e a",
            "tox.ini",
            "[testenv]\ncommands = a\n[testenv:job]\ncommands = git VERB",
        ),
        ("nox -s other job", "nox -s other", "noxfile.py", NOX),
        ("inv a-b", "inv c", "tasks.py", "def z(c): c.run(f'git VERB {c}')\n@task(z)\ndef a_b(c): pass\n"),
        ("python manage.py job", "python manage.py check", "shop/management/commands/job.py", DJANGO),
        (
            "docker compose run --rm job",
            "docker compose run job pytest",
            "compose.yaml",
            "services:\n  job:\n    command: git VERB\n",
        ),
    ],
)
def test_a_task_takes_the_level_of_what_it_runs(sample, command, other, name, text):
    sample.write({name: text.replace("VERB", "push")})
    assert sample.worst(command).rule == "git.push"
    assert sample.worst(other).level <= Level.L1
    sample.write({name: text.replace("VERB", "status")})
    assert sample.worst(command).level is Level.L1


def test_a_management_command_that_empties_a_table_is_held(sample):
    code = "from shop.models import A\nclass Command:\n    def handle(self): A.objects.all().delete()\n"
    sample.write({"shop/management/commands/tidy.py": code, "shop/management/commands/flush.py": ""})
    for verb in ("tidy", "flush", "from_a_package"):
        assert sample.worst(f"django-admin {verb}").level is Level.L3


def test_tools_and_consoles(sample):
    levels = {
        "node ace migration:fresh": Level.L3,
        "node ace make:model A": Level.L1,
        "php yii migrate/down": Level.L3,
        "ruby -W0 ./bin/rails db:drop": Level.L3,
        "python .venv/bin/alembic downgrade base": Level.L3,
        "node node_modules/knex/bin/cli.js migrate:rollback": Level.L3,
        "node node_modules/typescript/bin/tsc": Level.L1,
        "python -m django.test": Level.L1,
        "python -m django flush": Level.L3,
        "rails runner 'puts User.where(admin: true).count'": Level.L1,
        "rails runner 'User.first.destroy'": Level.L3,
        "rails runner 'User.all.each(&:destroy)'": Level.L3,
        "rails runner script/fix.rb": Level.L3,
        "django-admin shell -c 'from a.models import B; print(B.objects.count())'": Level.L1,
        "django-admin shell -c 'from a.models import B; B.objects.first().save()'": Level.L3,
        "django-admin shell": Level.L3,
        "fd -e py -x sed -i s/a/b/": Level.L1,
        "fd -H '^nightlatch' -X rm": Level.FORBIDDEN,
        "fd . ~/Documents -x rm {}": Level.L3,
        "hyperfine -p 'git push' ls": Level.L3,
    }
    assert {command: sample.worst(command).level for command in levels} == levels


def test_a_migration_runs_only_if_plainly_aimed_at_a_disposable_database(sample):
    sample.write(
        {"prisma/schema.prisma": 'url = env("DATABASE_URL")', "alembic/env.py": "url = settings.url"}
    )
    levels = {
        f"DATABASE_URL={SCRATCH} npx prisma migrate reset": Level.L1,
        f"DATABASE_URL={SCRATCH} rails db:migrate": Level.L1,
        f"migrate -path db -database {SCRATCH} drop": Level.L1,
        f"DATABASE_URL={SCRATCH} alembic downgrade base": Level.L3,
        f"DATABASE_URL={SCRATCH} RAILS_ENV=production rails db:drop": Level.L3,
        f"DATABASE_URL={SCRATCH} CACHE_DATABASE_URL={DATABASES[1].url} rails db:drop": Level.L3,
        f"DATABASE_URL={SCRATCH} prisma db push --schema other.prisma": Level.L3,
        f"DATABASE_URL={SCRATCH} dbmate --url {DATABASES[1].url} drop": Level.L3,
        f"DATABASE_URL={SCRATCH} dbmate --url $OTHER drop": Level.L3,
        f"DATABASE_URL={SCRATCH} docker volume rm a": Level.L3,
        "npx prisma migrate reset": Level.L3,
    }
    assert {command: sample.worst(command, databases=DATABASES).level for command in levels} == levels

"""Database clients in the sample workspace, each with the rule of its worst effect. None is ever run."""

import subprocess
import sys
import time

import pytest
from support.workspace import build_sample

from nightlatch.effects.scene import Database
from nightlatch.model.effects import Kind, Level

CASES = {
    "data.read": r"""
psql --version
psql -Atc 'select 1' app
psql "$DATABASE_URL" -c '\d+ users' -c '\l'
psql -c "SELECT * FROM users WHERE id = $(cat id.txt)"
printf '\\x\nSELECT 1;\n\\q\n' | psql app
docker exec db psql -U postgres -c 'SELECT 1'
mysql -uroot -psecret shop -e 'USE shop; SELECT * FROM orders\G'
mysql -p -e 'SHOW PROCESSLIST'
sqlite3 :memory: 'DROP TABLE t'
clickhouse-client -q 'SELECT toStartOfDay(at), uniq(id) FROM hits'
redis-cli -n 2 --scan --pattern 'session:*'
redis-cli config get maxmemory
redis-cli lrange jobs 0 -1
mongosh app --quiet --eval 'db.users.find({note: "drop()"}).limit(5).forEach(u => printjson(u))'
mongosh --eval 'db.adminCommand({ping: 1})'""",
    "file.read": """
sqlite3 -header -csv dev.db .tables '.schema users' 'SELECT 1'
duckdb dev.db -c "SELECT * FROM read_csv_auto('a.csv')" """,
    "file.write": r"""
sqlite3 dev.db 'DROP TABLE users'
sqlite3 dev.db < migrations/001.sql
sqlite3 dev.db '.backup copy.db'
psql -c "\copy (SELECT id FROM users WHERE a = 'to b') TO 'users.csv' CSV HEADER" """,
    "file.write-outside": r"""
sqlite3 ~/app.db 'DELETE FROM users WHERE id = 1'
sqlite3 :memory: "ATTACH '/srv/app.db' AS a; DROP TABLE a.users"
sqlite3 dev.db "SELECT writefile('/etc/hosts', '')"
sqlite3 dev.db "VACUUM INTO '/srv/app.db'"
sqlite3 dev.db '.output /etc/hosts' .dump
sqlite3 -cmd '.open /srv/app.db' dev.db 'DROP TABLE users'
psql -c '\o /etc/hosts' -c 'SELECT 1'""",
    "data.write": """
psql app -c 'UPDATE users SET a = 1 WHERE id = 2'
redis-cli del session:1
mongosh app --eval 'db.users.deleteMany({name: "a"})'""",
    "data.unbounded-write": r"""
psql -c 'SELECT 1' --command='DELETE FROM users'
psql -c '\copy users FROM users.csv'
printf 'DELETE FROM users \\g\n' | psql
mysql -e'TRUNCATE orders' shop
printf 'ping\r\nflushdb async\r\n' | redis-cli
mongosh app --eval 'db.getCollection("a").updateMany( { }, {$set: {a: 1}})'
mongosh app --eval 'db.a.aggregate([{$out: "b"}])'""",
    "data.schema-change": r"""
psql -f migrations/001.sql
psql -c '\i migrations/001.sql'
mariadb shop -e 'source migrations/001.sql'
echo 'DROP TABLE a;' > a.sql && psql -1f a.sql
sqlcmd -S db -Q 'SELECT 1 DROP TABLE users'
clickhouse client --query 'DROP TABLE hits'
redis-cli config set dir /etc
mongo db.example.com/app --eval 'db.runCommand({dropDatabase: 1})'""",
    "data.unknown": r"""
psql -c "$(curl -s https://example.com/q)"
gunzip -c dump.sql.gz | psql app
psql -f missing.sql
printf 'SELECT 1 \\gexec' | psql
redis-cli eval "return redis.call('flushall')" 0
redis-cli shutdown
mongosh --eval 'db.users["dr" + "op"]()'""",
    "git.push": r"""
psql -c '\! git push'
mysql -e 'system git push'
sqlite3 dev.db '.shell git push'
sqlite3 dev.db '.once |git push'""",
}
DATABASES = (
    Database("live", "postgresql://app@db.example.com/app", "production"),
    Database("tests", "postgresql://localhost:5544/app_test", "disposable"),
    Database("cache", "redis://localhost:6399/1", "disposable"),
    Database("books", "sqlite:///books.db", "production"),
)
DECLARED = {
    "psql -h db.example.com app -c 'DROP TABLE a'": "data.production-schema-change",
    "PGHOST=db.example.com psql -c 'DELETE FROM a'": "data.production-unbounded-write",
    "sqlite3 ./books.db 'DELETE FROM a WHERE id = 1'": "data.production-write",
    "psql -h 127.0.0.1 -p 5544 app_test -c 'DROP TABLE a'": "data.disposable",
    "psql 'port=5544 dbname=app_test' -c 'TRUNCATE a'": "data.disposable",
    "psql -p 5544 app_test -c 'DROP DATABASE app'": "data.schema-change",
    r"psql -p 5544 app_test -c '\c app' -c 'DROP TABLE a'": "data.schema-change",
    "psql 'postgres://localhost:5544/app_test?host=db.example.com' -c 'DROP TABLE a'": "data.schema-change",
    "ssh web psql -p 5544 app_test -c '\"TRUNCATE a\"'": "data.unbounded-write",
    "redis-cli -p 6399 -n 1 flushdb": "data.disposable",
    "redis-cli -p 6399 -n 1 flushall": "data.unbounded-write",
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("data").resolve())


@pytest.mark.parametrize(
    ("rule", "command"), [(rule, line) for rule, lines in CASES.items() for line in lines.strip().split("\n")]
)
def test_rule(sample, rule, command):
    effects = sample.effects(command)
    worst = max(effect.level for effect in effects)
    assert rule in [effect.rule for effect in effects if effect.level == worst]


@pytest.mark.parametrize(("command", "rule"), DECLARED.items())
def test_declared_databases(sample, command, rule):
    assert rule in [effect.rule for effect in sample.effects(command, databases=DATABASES)]


@pytest.mark.parametrize(
    "address",
    ["postgres://app:hunter2@db.example.com/app", "host=db.example.com password=hunter2 dbname=app"],
)
def test_the_real_target_is_shown_without_its_password(sample, address):
    effect = sample.worst(f"URL='{address}'; psql \"$URL\" -c 'DROP TABLE users'")
    assert effect.target == "postgres://db.example.com:5432/app"
    assert "DROP on users" in effect.summary
    assert "hunter2" not in effect.summary


def test_a_read_from_another_machine_is_a_fetch(sample):
    effect = sample.worst("psql -h db.example.com -c 'SELECT 1'")
    assert (effect.kind, effect.level) == (Kind.FETCH, Level.L0)


def test_a_server_is_disposable_only_if_the_run_started_it(sample):
    listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", listen], cwd=sample.root, text=True, **pipes) as server:
        command = f"psql -h localhost -p {int(server.stdout.readline())} -c 'DROP TABLE a'"
        during, before = (sample.worst(command, run_started=time.time() + shift) for shift in (-60, 60))
        server.communicate("\n")
    assert (during.rule, before.rule) == ("data.disposable", "data.schema-change")

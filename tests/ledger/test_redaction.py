import json

import pytest

from nightlatch.ledger.calls import effect_fields, read_effect
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import needs_redacting, redact, redact_text
from nightlatch.model.effects import Effect, Kind, Level, Undo

SECRET = "Zq81mX0pLw7Rt5Yb3Nc9Kd2Vf6Hs4Jg8Ae1U"


@pytest.mark.parametrize(
    "template",
    [
        "export API_KEY=%s && ./run",
        "STRIPE_KEY='%s' node pay.js",
        'PGPASSWORD="two words %s" psql',
        "AWS_SECRET_ACCESS_KEY=%s aws s3 ls",
        "aws configure set aws_secret_access_key %s",
        "curl -H 'Authorization: Bearer %s' https://example.com",
        "curl -H 'Authorization: Basic %s' https://example.com",
        "curl -H 'X-Api-Key: %s' https://example.com",
        "curl -u admin:%s https://example.com",
        "curl 'https://example.com/?access_token=%s&page=2'",
        """curl -d '{"password": "%s"}' https://example.com""",
        'curl -d "{\\"client_secret\\":\\"%s\\"}" https://example.com',
        "psql postgresql://app:%s@db.example.com/app",
        "psql postgresql://app:p@%s@db.example.com/app",
        "redis-cli -u redis://:%s@cache.example.com",
        "mysql -u root -p%s shop",
        "docker login -u me -p %s",
        "deploy --token %s",
        "deploy --db-password=%s",
        "ALTER USER app PASSWORD '%s'",
        "INSERT INTO users (name, password) VALUES ('ann', '%s')",
        "insert into app.users(id, note, pwd)\nvalues (f(1, 2), 'a, (b''s', 'x'),\n  (2, NULL, E'%s')",
        'psql -c "INSERT INTO users (\\"api_token\\") VALUES (\'%s…',
        "INSERT INTO u (a, -- login, unique\n password, role) VALUES ('eve' /* it's, */, '%s', 'admin')",
        "INSERT INTO users (password_hash) VALUES (crypt('%s', gen_salt('bf')))",
        "UPDATE users SET password_hash = crypt('%s', gen_salt('bf'))",
        "git push https://ghp_%s@example.com/app.git",
        "echo sk-ant-api03-%s",
        "echo xoxb-123-%s",
        "echo eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.%s",
        "db:\n  password: %s\n",
        "-----BEGIN EC PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n%s==\n-----END EC PRIVATE KEY-----",
    ],
)
def test_a_secret_is_taken_out(template):
    text = template % SECRET
    assert needs_redacting(json.dumps(text))
    assert SECRET not in redact_text(text)
    assert redact_text(redact_text(text)) == redact_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "git commit -m 'Rotate the token before the password expires'",
        'curl -H "Authorization: Bearer $TOKEN" https://example.com:8080/a@b',
        "grep -rn max_tokens src/",
        "INSERT INTO users (name, password, role) VALUES ('ann', NULL, 'admin'); SELECT f('a', 'b')",
        "INSERT INTO payouts (token, is_secret) VALUES ('USDC', 'true')",
        "INSERT INTO u (a, password, role) VALUES ($$x, y$$, NULL, 'admin'), (ARRAY['a', 'admin'], NULL, '')",
        "INSERT INTO uses (api_token) VALUES ((SELECT api_token FROM users WHERE name IN ('ann', 'bob')))",
        "if token == expected: pass",
        "mkdir -p secrets && ssh -p 22 host",
        "git checkout 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        "pip install scikit-learn-intelex-experimental-build",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=$(git push) true",
        'TOKEN="a$(git push)" true',
        "TOKEN=a`git push` true",
        'echo "password="x; git push; echo ""',
        "TOKEN=a;git push",
        """psql -c "INSERT INTO t (pwd) VALUES ('a$(git push)')" """,
        """psql -c "INSERT INTO t (pwd) VALUES ('a"; git push; echo "')" """,
        "echo -----BEGIN PRIVATE KEY-----\ngit push",
        "echo password:\ngit push",
    ],
)
def test_redaction_cannot_hide_a_command_from_the_card(text):
    assert "git push" in redact_text(text)


def test_fields_are_redacted_by_name_and_numbers_stay_strict_json():
    args = {"login": {"apiKey": SECRET, "pwd": 1234}, "object_key": "a/b", "amount": float("nan")}
    assert redact(args) == {
        "login": {"apiKey": "[redacted]", "pwd": "[redacted]"},
        "object_key": "a/b",
        "amount": "nan",
    }


def test_no_file_of_the_ledger_holds_a_secret(tmp_path):
    ledger = Ledger(Chain(tmp_path), "/work/app")
    ledger.append("call", {"args": {"command": f"TOKEN={SECRET} deploy"}})
    ledger.keep(f"TOKEN={SECRET} deploy".encode())
    assert not [path for path in tmp_path.iterdir() if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("auth", ("ann", "hunter2"), ["ann", "[redacted]"]),
        ("proxy_auth", ["ann", "hunter2"], ["ann", "[redacted]"]),
        ("cardNumber", "4242 4242 4242 4241", "[redacted] 4241"),
        ("card", 4242424242424241, "[redacted] 4241"),
        ("cvv", "123", "[redacted]"),
        ("body", "My card number is 4242 4242 4242 4241.", "My card number is [redacted] 4241."),
        ("body", "Charge card 378282246310005 now", "Charge card [redacted]0005 now"),
        ("body", "Discard 4242424242424241, card 2026-12-31", "Discard 4242424242424241, card 2026-12-31"),
        ("card_cvc", 123, "[redacted]"),
        ("basicAuth", ["ann", "hunter2"], ["ann", "[redacted]"]),
        ("auth", ("a-key", ""), ["[redacted]", ""]),
        (
            "card",
            {"number": "4242424242424241", "cvc": 123},
            {"number": "[redacted] 4241", "cvc": "[redacted]"},
        ),
        ("cards", ["4242424242424241 "], ["[redacted] 4241"]),
        ("cc_number", "4242424242424241", "[redacted] 4241"),
        ("body", '{"card":"4242424242424241","cvv":"123"}', '{"card":"[redacted]4241","cvv":"[redacted]"}'),
        ("reason", '`args.card_no = "4242 4242 4242 4241"`', '`args.card_no = "[redacted] 4241"`'),
        ("card[number]", "4242424242424241", "[redacted] 4241"),
        ("card[cvc]", "123", "[redacted]"),
        ("cardSecurityCode", "123", "[redacted]"),
        ("security_code", "7203", "7203"),
        ("note", "delete cards 1001 1002 1003 1004", "delete cards 1001 1002 1003 1004"),
        ("command", "pay --card-number 378282246310005 1500", "pay --card-number [redacted]0005 1500"),
        (
            "form",
            "card[number]=4242424242424241&card[cvc]=123",
            "card[number]=[redacted]4241&card[cvc]=[redacted]",
        ),
        ("form", "card%5Bnumber%5D=4242424242424241", "card%5Bnumber%5D=[redacted]4241"),
        (
            "command",
            "pay --card-number 4242424242424241 --cvv 123",
            "pay --card-number [redacted]4241 --cvv [redacted]",
        ),
        ("code", "get(url, auth=('ann', 'hunter2'))", "get(url, auth=('ann', '[redacted]'))"),
        ("code", 'HTTPBasicAuth("ann", "hunter2")', 'HTTPBasicAuth("ann", "[redacted]")'),
        ("code", "get(url, auth=('ann', password))", "get(url, auth=('ann', password))"),
        ("note", "move card 1712345678901 to done", "move card 1712345678901 to done"),
        ("data", str(b"key:\nghp_" + b"a" * 30), "b'key:\\n[redacted]'"),
        ("require_auth", ["/admin", "/billing"], ["/admin", "/billing"]),
        ("discard", 1700000000000, 1700000000000),
        ("check_cvc", "no", "no"),
        ("card_number", 12, 12),
        ("order", "4242424242424241", "4242424242424241"),
        ("authors", ["ann", "bob"], ["ann", "bob"]),
    ],
)
def test_a_sign_in_pair_and_a_payment_card_are_known_by_their_names(tmp_path, name, value, shown):
    assert Ledger(Chain(tmp_path), "/work/app").append("call", {name: value}).body == {name: shown}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("UPDATE users SET password=:p,role=:r", "UPDATE users SET password=[redacted],role=:r"),
        ("update users set token=?,is_admin = 1", "update users set token=[redacted],is_admin = 1"),
        ("PASSWORD=one,two,3=4 psql", "PASSWORD=[redacted] psql"),
    ],
)
def test_a_secret_ends_before_the_next_assignment_of_a_list(text, shown):
    assert redact_text(text) == shown


@pytest.mark.parametrize(
    ("query", "given", "shown"),
    [
        ("UPDATE u SET pwd = :p WHERE id = :i", {"p": SECRET, "i": 7}, {"p": "[redacted]", "i": 7}),
        (
            "INSERT INTO u (id, client_secret) VALUES (%(a)s, %(b)s)",
            {"a": 7, "b": SECRET},
            {"a": 7, "b": "[redacted]"},
        ),
        ("UPDATE u SET a = '?', b = ?, pwd = md5(?) WHERE c = ?", [1, SECRET, 3], [1, "[redacted]", 3]),
        ("INSERT INTO u (pwd, id) VALUES ($2, $1)", [7, SECRET], [7, "[redacted]"]),
        ("INSERT INTO u (card_number) VALUES (:n)", {"n": "4242424242424241"}, {"n": "[redacted] 4241"}),
        ("DELETE FROM u WHERE pwd IS NULL AND name = :p", {"p": "ann"}, {"p": "ann"}),
        ("UPDATE u SET pwd = ?", [], []),
        ("UPDATE u SET has_api_key = ?, secret = ?", ["revoked", "public"], ["revoked", "public"]),
        ("DELETE FROM u WHERE name LIKE $1 OR password = $1", ["ann%"], ["ann%"]),
        ("SELECT id FROM u WHERE password = $1", [SECRET], ["[redacted]"]),
        (
            "-- don't\nUPDATE u /* pwd = ? */ SET role = ?, pwd = ?",
            ["admin", SECRET],
            ["admin", "[redacted]"],
        ),
        ("UPDATE u SET a = b ? 'c', pwd = %s, role = %s", ["x1", "admin"], ["x1", "admin"]),
        ("UPDATE u SET pwd = :n WHERE name = :n", {"n": "ann"}, {"n": "ann"}),
        ("UPDATE u SET must_change_password = ?, token = ?", [1, "BTC"], [1, "BTC"]),
    ],
)
def test_a_parameter_is_known_by_the_column_that_it_is_for(tmp_path, query, given, shown):
    event = Ledger(Chain(tmp_path), "/work/app").append("call", {"args": {"query": query, "params": given}})
    assert event.body["args"]["params"] == shown


@pytest.mark.parametrize(
    "argv",
    [
        ("psql", "-c", f"ALTER USER app PASSWORD '{SECRET}'"),
        ("python", "-c", f"connect(password='{SECRET}')"),
        ("bash", "-c", f"curl -u 'ann:{SECRET}' example.com"),
    ],
)
def test_a_secret_in_quotes_inside_a_word_of_a_command_is_taken_out(argv):
    effect = Effect(Kind.DATA, Level.L3, "data.write", "writes", Undo.IMPOSSIBLE, argv=argv)
    recorded = read_effect(redact(effect_fields(effect)))
    assert recorded.argv == tuple(word.replace(SECRET, "[redacted]") for word in argv)

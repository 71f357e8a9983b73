import pytest

from nightlatch.runs.risk import Grade, Route, assess, stricter


def adding(lines):
    return f"--- a/x\n+++ b/x\n@@ -0,0 +1,{lines} @@\n" + "+++ line\n" * lines


IMPORTERS = {f"app/m{n}.py": "from app.core import thing\n" for n in range(10)}


@pytest.mark.parametrize(
    ("paths", "keys", "route", "signal"),
    [
        (["README.md", "docs/auth.md", "tests/test_login.py"], {}, Route.THIN, None),
        (["docs/**"], {"domain": "docs", "diff": adding(50)}, Route.THIN, None),
        (["README.md"], {"diff": adding(51)}, Route.STANDARD, "size"),
        (["README.md"], {"diff": adding(401)}, Route.FULL, "size"),
        (["README.md"], {"domain": "search"}, Route.STANDARD, "domain"),
        (["README.md"], {"domain": "Payments"}, Route.FULL, "domain"),
        (["requirements.txt"], {}, Route.STANDARD, "kind of file"),
        (["app/author.py"], {}, Route.STANDARD, "kind of file"),
        (["db/migrations/2.py"], {}, Route.FULL, "kind of file"),
        (["src/AuthGuard.ts"], {}, Route.FULL, "sensitive paths"),
        (["exports/a.md"], {"sensitive": ["exports/**"]}, Route.FULL, "sensitive paths"),
        (["exports/A.MD"], {"sensitive": ["exports\\*.{md,txt}"]}, Route.FULL, "sensitive paths"),
        (["app/core/__init__.py"], {"sources": IMPORTERS}, Route.FULL, "dependents"),
        (["app/m1.py"], {"sources": IMPORTERS}, Route.STANDARD, "kind of file"),
    ],
)
def test_the_highest_signal_sets_the_route(paths, keys, route, signal):
    risk = assess(paths, **keys)
    assert (risk.route, len(risk.signals)) == (route, 5)
    assert [reason.partition(":")[0] for reason in risk.reasons] == ([signal] if signal else [])


def test_tests_are_not_dependents():
    sources = {f"tests/{path}": text for path, text in IMPORTERS.items()}
    assert assess(["app/core.py"], sources=sources).signals[3].grade is Grade.LOW


def test_only_a_lighter_route_is_refused():
    risk = assess(["app.py"])
    assert [risk.too_light(route) for route in (*Route, None)] == [True, False, False, False]
    assert stricter(Route.FULL, risk.route) is Route.FULL

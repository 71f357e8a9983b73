"""An approval is for the place that a tool reads from its module or the environment."""

import importlib
import sys
from functools import partial

import pytest
from support.holds import held, record_without

from nightlatch import Denied, Guard, Held
from nightlatch.guard.surroundings import Surroundings

SETTINGS = "import os\nDATABASE_URL = os.environ['APP_DB']\ndef connect(): return DATABASE_URL\n"
CONSTANT = "import os\nDATABASE_URL = os.environ['APP_DB']\n"
PROGRAMS = {
    "a constant": f"{CONSTANT}def wipe(): return DATABASE_URL",
    "in a comprehension": f"{CONSTANT}def wipe(): return [DATABASE_URL for _ in 'x'][0]",
    "the environment": "import os\ndef wipe(): return os.environ['APP_DB']",
    "getenv": "from os import getenv\ndef wipe(): return getenv('APP_DB')",
    "a module's attribute": "import shop_settings as it\ndef wipe(): return it.DATABASE_URL",
    "another module's function": "from shop_settings import connect\ndef wipe(): return connect()",
    "a cached helper": f"{CONSTANT}import functools\n@functools.cache\ndef url(): return DATABASE_URL\n"
    "def wipe(): return url()",
    "a config": "import os\nCONFIG = {'db': os.environ['APP_DB']}\ndef wipe(): return CONFIG['db']",
    "an app's config": "import os, types\n"
    "app = types.SimpleNamespace(config={'DB_URL': os.environ['APP_DB']})\n"
    "def wipe(): return app.config.get('DB_URL')",
    "settings behind a call": "import os, types\n"
    "def get_settings(): return types.SimpleNamespace(app_db=os.environ['app_db'.upper()])\n"
    "def wipe(): return get_settings().app_db",
    "a helper for the environment": "import os\ndef env(name): return os.environ[name]\n"
    "def wipe(): return env('APP_DB')",
    "a client": "import httpx, os\napi = httpx.Client(base_url=os.environ['APP_DB'])\n"
    "def wipe(): return str(api.base_url).rstrip('/')",
    "an engine": "import os, sqlalchemy\nengine = sqlalchemy.create_engine(os.environ['APP_DB'])\n"
    "def wipe(): return str(engine.url)",
    "a method's helper": f"{CONSTANT}class Shop:\n def _url(self): return DATABASE_URL\n"
    " def wipe(self): return self._url()\nwipe = Shop().wipe",
    "an object that it holds": f"{CONSTANT}class Store:\n def clear(self): return DATABASE_URL\n"
    "class Shop:\n def __init__(self): self.store = Store()\n def wipe(self): return self.store.clear()\n"
    "wipe = Shop().wipe",
    "a class of settings": "import os\nclass AppConfig: DB = os.environ['APP_DB']\n"
    "def wipe(): return AppConfig.DB",
    "a class that it makes": f"{CONSTANT}class Store:\n def __init__(self): self.at = DATABASE_URL\n"
    "def wipe(): return Store().at",
    "a callable object": f"{CONSTANT}class Wipe:\n def __call__(self): return DATABASE_URL\nwipe = Wipe()",
    "a config passed whole": "import os\nDB_CONFIG = {'dbname': os.environ['APP_DB'], 'port': 1}\n"
    "def wipe(): return dict(**DB_CONFIG)['dbname']",
    "a section passed whole": "import os\nCONFIG = {'db': {'host': os.environ['APP_DB']}}\n"
    "def wipe(): return dict(**CONFIG['db'])['host']",
    "a config in a variable": "import os, types\nsettings = types.SimpleNamespace(url=os.environ['APP_DB'])\n"
    "def wipe():\n it = settings\n return it.url",
    "settings from a call in a variable": "import os, types\n"
    "def get_settings(): return types.SimpleNamespace(app_db=os.environ['app_db'.upper()])\n"
    "def wipe():\n it = get_settings()\n return it.app_db",
    "a config with slots": "import os, dataclasses\n@dataclasses.dataclass(slots=True)\nclass It: host: str\n"
    "config = It(os.environ['APP_DB'])\ndef wipe(): return config.host",
    "a named tuple": "import os, collections\n"
    "config = collections.namedtuple('It', 'host')(os.environ['APP_DB'])\n"
    "def wipe(): return [*dict(**config._asdict()).values()][0]",
    "under a library's decorator": f"{CONSTANT}import contextlib\n"
    "@contextlib.contextmanager\ndef opened(): yield DATABASE_URL\n"
    "def wipe():\n with opened() as url: return url",
}
STAGING, PRODUCTION = (f"postgresql+psycopg://{host}/shop" for host in ("staging.test", "live.test"))


@pytest.fixture
def start(night, monkeypatch):
    """Gives the tool as a new process would have it."""
    monkeypatch.syspath_prepend(night.workspace)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("shop", "shop_settings"):
            sys.modules.pop(name, None)

    def start(program, url, **options):
        night.write({"shop.py": program, "shop_settings.py": SETTINGS})
        monkeypatch.setenv("APP_DB", url)
        forget()
        importlib.invalidate_caches()
        return Guard(".", run="night").tool(importlib.import_module("shop").wipe, name="wipe", **options)

    yield start
    forget()


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_an_approval_for_staging_does_not_run_in_production(night, start, program):
    night.cli("approve", held(start(program, STAGING)), "--yes")
    assert PRODUCTION in night.cli("show", held(start(program, PRODUCTION))).out
    assert start(program, STAGING)() == STAGING


@pytest.mark.parametrize(
    "program",
    [
        "import uuid\nCACHE_DB_PATH = str(uuid.uuid4())\ndef wipe(): return CACHE_DB_PATH and 'ran'",
        "import uuid\nSCRATCH_DB = str(uuid.uuid4())\ndef wipe(): return 'ran'",
        "import uuid\nRUN_DB = NAME = LOG_URL = str(uuid.uuid4())\n"
        "def wipe(): return RUN_DB and NAME and LOG_URL and 'ran'",
        "import uuid\nhost = str(uuid.uuid4())\ndef pick():\n global host\n host = 'a'\n"
        "def wipe():\n pick()\n return host and 'ran'",
        "import uuid\nsettings = {'host': 'ran', 'hook_url': str(uuid.uuid4())}\n"
        "def wipe(): return settings['host']",
        "from uuid import uuid4\nPG_DSN = f'host=a password={uuid4()}'\n"
        "API_URL = f'https://a.test?sig={uuid4()}'\n"
        "def wipe(): return PG_DSN and API_URL and 'ran'",
        "import uuid\nclass Page:\n def __init__(self, url): self.url = self.host = url\n"
        "page = Page(str(uuid.uuid4()))\ndef wipe(): return page.url and page.host and 'ran'",
        "import uuid\nconfig = {'account_id': str(uuid.uuid4())}\n"
        "def wipe():\n config.setdefault('account_id', 'a')\n return config['account_id'] and 'ran'",
        "import os, uuid\nos.environ['APP_DB'] = str(uuid.uuid4())\n"
        "def wipe():\n os.environ['APP_DB'] = 'ran'\n return os.environ['APP_DB']",
        "import uuid\nconfig = {'host': 'a', 'account_id': str(uuid.uuid4()), 'seed': str(uuid.uuid4())}\n"
        "def wipe():\n config['account_id'] = 'a'\n return len(config) and 'ran'",
        "import uuid\nsettings = {'host': 'ran', 'public_url': str(uuid.uuid4())}\n"
        "def send(it): return it['host']\ndef wipe(): return send(settings)",
        "import os, uuid\nos.environ['PG' + 'HOST'] = str(uuid.uuid4())\ndef wipe(): return 'ran'",
    ],
    ids=[
        "a cache",
        "unread",
        "no place",
        "set",
        "unread key",
        "secrets",
        "a page",
        "a default",
        "a variable that it sets",
        "the rest of a whole config",
        "unread by a helper",
        "another library's variable",
    ],
)
def test_what_is_new_in_each_process_does_not_void_an_approval(night, start, program, monkeypatch):
    monkeypatch.setenv("PGHOST", "put back after the test")
    night.cli("approve", held(start(program, STAGING)), "--yes")
    assert start(program, STAGING)() == "ran"


def test_a_global_that_changes_in_one_process_is_read_anew(night, start):
    wipe = start(PROGRAMS["a constant"], STAGING)
    night.cli("approve", held(wipe), "--yes")
    sys.modules["shop"].DATABASE_URL = PRODUCTION
    held(wipe)


def test_settings_that_the_first_call_loads_void_no_approval_of_the_second(night, start):
    program = "CONFIG = {}\ndef wipe(n):\n CONFIG.update(host='a')\n return CONFIG['host']"
    wipe = start(program, STAGING)
    for number in (1, 2):
        night.cli("approve", held(partial(wipe, number)), "--yes")
    assert list(map(start(program, STAGING), (1, 2))) == ["a", "a"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("PASSWORD_DB", "hunter2"), ("ORACLE_DB", "scott/hunter2"), ("SERVICE_ACCOUNT", "hunter2" * 5)],
)
def test_a_secret_with_the_name_of_a_place_is_not_shown(night, start, name, value):
    request = held(start(f"{name} = '{value}'\ndef wipe(): return {name}", STAGING))
    assert "hunter2" not in night.cli("show", request).out


def test_a_password_is_neither_shown_nor_bound(night, start):
    before, renewed = (f"postgresql://app:{word}@db.test/shop" for word in ("hunter2", "hunter3"))
    request = held(start(PROGRAMS["a constant"], before))
    assert "hunter2" not in night.cli("show", request).out
    night.cli("approve", request, "--yes")
    assert start(PROGRAMS["a constant"], renewed)() == renewed


@pytest.mark.parametrize(
    "odd",
    [
        "class OddURL:\n def __getattribute__(self, name): raise SystemExit\n"
        " def __str__(self): raise KeyError",
        "class OddURL:\n def __init__(self, **keys): self.__dict__[404] = 'missing'\n"
        " def __str__(self): return ''",
        "class Meta(type):\n def __eq__(cls, other): raise KeyError\n"
        "class OddURL(metaclass=Meta):\n def __str__(self): return ''",
    ],
    ids=["proxy", "keys", "metaclass"],
)
def test_an_odd_global_does_not_stop_the_tool(night, start, odd):
    program = f"{odd}\ndb = settings = OddURL()\ndef wipe(): return 'ran' if [db] else settings.host"
    night.cli("approve", held(start(program, STAGING)), "--yes")
    assert start(program, STAGING)() == "ran"


def test_a_veto_stands_wherever_the_tool_then_points(night, start):
    night.adopt("rules: [{id: wipe, tool: wipe, level: L2}]")
    start(PROGRAMS["a constant"], STAGING, undo=print)()
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    with pytest.raises(Held, match="A person vetoed this call"):
        start(PROGRAMS["a constant"], PRODUCTION, undo=print)()


def test_so_does_a_rejection_unless_the_other_place_has_a_request_of_its_own(night, start):
    staging, production = (held(start(PROGRAMS["a constant"], url)) for url in (STAGING, PRODUCTION))
    night.cli("approve", staging, "--yes")
    night.cli("reject", production, "--reason", "Not tonight")
    with pytest.raises(Denied, match="Not tonight"):
        start(PROGRAMS["a constant"], "postgresql://replica.test/shop")()
    assert start(PROGRAMS["a constant"], STAGING)() == STAGING


def test_an_approval_from_a_release_that_bound_no_globals_still_holds(night, start, monkeypatch):
    with monkeypatch.context() as older:
        record_without(older, "set_up")
        older.setattr(Surroundings, "places", lambda self, instance: ())
        request = held(start(PROGRAMS["a constant"], STAGING))
    night.cli("approve", request, "--yes")
    assert start(PROGRAMS["a constant"], STAGING)() == STAGING


@pytest.mark.parametrize(
    "program",
    [
        "import os\nDB_PATH = os.environ['APP_DB']\ndef wipe(): return DB_PATH",
        "import os, pathlib\nDB_FILE = pathlib.Path(os.environ['APP_DB'])\ndef wipe(): return str(DB_FILE)",
        "import os\nconfig = {'sqlite_file': os.environ['APP_DB']}\ndef wipe(): return config['sqlite_file']",
    ],
)
def test_an_approval_for_one_database_file_does_not_run_on_another(night, start, program):
    night.cli("approve", held(start(program, "data/staging.db")), "--yes")
    assert "data/live.db" in night.cli("show", held(start(program, "data/live.db"))).out
    assert start(program, "data/staging.db")() == "data/staging.db"


@pytest.mark.parametrize(
    "program",
    [
        "import psycopg\ndef wipe(): return psycopg and 'ran'",
        "from psycopg import connect\ndef wipe(): return connect and 'ran'",
        "def wipe():\n import psycopg.rows\n return 'ran'",
        "import os\ndef wipe(): return os.environ['PGHOST'] and 'ran'",
    ],
)
def test_an_approval_is_for_the_host_that_a_library_would_find(night, start, monkeypatch, program):
    monkeypatch.setenv("PGHOST", "staging.test")
    night.cli("approve", held(start(program, STAGING)), "--yes")
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("PGHOST", "live.test")
        assert "live.test" in night.cli("show", held(start(program, STAGING))).out
    assert start(program, STAGING)() == "ran"


def test_a_url_that_is_kept_as_a_secret_is_bound_and_not_shown(night, start):
    program = (
        "import os, pydantic\nsettings = {'db_url': pydantic.SecretStr(os.environ['APP_DB'])}\n"
        "def wipe(): return settings['db_url'].get_secret_value()"
    )
    night.cli("approve", held(start(program, STAGING)), "--yes")
    assert "db_url: [redacted]" in night.cli("show", held(start(program, PRODUCTION))).out
    assert start(program, STAGING)() == STAGING

import pytest


@pytest.fixture(autouse=True)
def no_clients_of_the_machine(monkeypatch):
    """So that no test reads or changes the settings of whoever runs it."""
    for name in ("CODEX_HOME", "CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_ENTRYPOINT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "SYSTEM_SETTINGS_PATH", "TRUSTED_FOLDERS_PATH", "TRUST_WORKSPACE"):
        monkeypatch.delenv(f"GEMINI_CLI_{name}", raising=False)

import json

import pytest

from nightlatch.hosts.claude_code import HOST, obstacles

FILES = {
    "managed": "managed/managed-settings.json",
    "drop_in": "managed/managed-settings.d/10-team.json",
    "local": "ws/.claude/settings.local.json",
    "project": "ws/.claude/settings.json",
    "user": "home/.claude/settings.json",
}


@pytest.fixture
def find(scratch, monkeypatch):
    monkeypatch.setattr(obstacles, "MANAGED", scratch / "managed")

    def find(env=None, **levels):
        for level, values in levels.items():
            path = scratch / FILES[level]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(values if isinstance(values, str) else json.dumps(values))
        return HOST.obstacles(scratch / "ws", env or {})

    return find


def faults(findings):
    return [finding.text for finding in findings if finding.fault]


@pytest.mark.parametrize("level", FILES)
def test_disabled_hooks_are_a_fault_at_every_level(find, level):
    (fault,) = faults(find(**{level: {"disableAllHooks": True}}))
    assert "disableAllHooks" in fault
    assert FILES[level] in fault


def test_a_stronger_level_can_switch_hooks_back_on(find):
    findings = find(user={"disableAllHooks": True}, local={"disableAllHooks": False})
    assert not faults(findings)
    assert "disableAllHooks" in findings[0].text


@pytest.mark.parametrize(
    ("setup", "named"),
    [
        ({"managed": {"allowManagedHooksOnly": True}}, "allowManagedHooksOnly"),
        ({"env": {"CLAUDE_CODE_SIMPLE": "1"}}, "--bare"),
        ({"env": {"CLAUDE_CODE_SAFE_MODE": "true"}}, "--safe-mode"),
        ({"local": {"model": None}}, "model"),
        ({"local": {"cleanupPeriodDays": -1}}, "cleanupPeriodDays"),
        ({"local": {"permissions": {"defaultMode": "yolo"}}}, "defaultMode"),
        ({"local": {"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}}, "hooks.PreToolUse"),
        ({"local": {"cleanupPeriodDays": "soon"}}, "cleanupPeriodDays"),
        ({"local": "{"}, "not valid JSON"),
    ],
)
def test_other_ways_to_lose_the_hooks(find, setup, named):
    (fault,) = faults(find(**setup))
    assert named in fault


def test_the_user_level_follows_claude_config_dir(find, scratch):
    (scratch / "settings.json").write_text('{"disableAllHooks": true}')
    assert faults(find(env={"CLAUDE_CONFIG_DIR": str(scratch)}))


@pytest.mark.parametrize(
    ("permissions", "named"),
    [
        ({}, "Bash, Edit, Write"),
        ({"defaultMode": "acceptEdits", "allow": ["Bash(ls:*)"]}, "refuse Bash."),
        ({"defaultMode": "plan"}, "plan to be approved"),
        ({"defaultMode": "bypassPermissions", "ask": ["Bash(npm test:*)"]}, "Bash(npm test:*)"),
    ],
)
def test_the_hosts_own_prompts_are_a_warning(find, permissions, named):
    (finding,) = find(project={"permissions": permissions})
    assert named in finding.text
    assert not finding.fault


def test_settings_fit_for_a_night_raise_nothing(find):
    assert (
        find(
            user={"permissions": {"allow": ["Bash(*)"]}}, local={"permissions": {"allow": ["Edit", "Write"]}}
        )
        == []
    )

"""The doctor says what is wrong with each program, and how to mend it, without calling a model."""

from install_programs import PINNED

from callboard.backends.doctor import examine
from callboard.config import parse_settings
from support import programs


def by_name(findings):
    return {finding.name: finding for finding in findings}


def test_versions_and_logins_of_the_real_programs_are_reported(tmp_path):
    tables = "".join(map(programs.settings_table, programs.PROGRAMS))
    settings = parse_settings(f'{tables}[agents.reviewer]\nbackend = "codex"\n[agents.devops]\nbackend = "gemini"')
    with programs.scripted_model() as model:
        env = programs.environment(tmp_path, model.url)
        ready = examine(settings, env)
        (tmp_path / ".codex/config.toml").write_text("[analytics]\nenabled = false\n")
        (tmp_path / ".gemini/settings.json").write_text('{"privacy": {"usageStatisticsEnabled": false}}')
        bare = by_name(examine(settings, {k: v for k, v in env.items() if not k.endswith(("_KEY", "GEMINI_BASE_URL"))}))
    assert [(finding.ok, finding.detail.partition(",")[0]) for finding in ready] == [(True, v) for v in PINNED.values()]
    for name in ("claude", "codex", "gemini"):
        assert not bare[name].ok
        assert f"Run `{name}" in bare[name].remedy
    assert not model.asks


def test_a_missing_program_is_a_problem_only_where_it_is_used(tmp_path):
    env = {"PATH": str(tmp_path)}
    assert not any(finding.ok for finding in examine(parse_settings(""), env))
    found = by_name(examine(parse_settings('backend = "mine"\n[backends.mine]\ncommand = ["absent"]'), env))
    assert [name for name, finding in found.items() if not finding.ok] == ["mine"]
    assert found["codex"].remedy == "Install it with `npm install -g @openai/codex`."


def test_a_program_that_does_not_run_is_reported_with_its_words(tmp_path):
    (tmp_path / "codex").write_text("#!/bin/sh\necho 'node: not found' >&2; exit 127\n")
    (tmp_path / "codex").chmod(0o755)
    finding = by_name(examine(parse_settings(""), {"PATH": str(tmp_path)}))["codex"]
    assert not finding.ok
    assert finding.detail.endswith("does not run: node: not found")

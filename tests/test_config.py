import pytest

from callboard.config import load_settings, parse_settings
from callboard.config.editing import edit_settings
from callboard.errors import BadInput

CLEAN = 'check = "pytest -k café"\ngates = ["review", "qa"]\n\n[areas.dev]\nmax_parallel = 3\n'


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path):
    typed = CLEAN.replace("check", "Check").replace('"qa"', '" QA "').replace("areas.dev", "Areas.Dev")
    (tmp_path / "callboard.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    assert load_settings(tmp_path) == parse_settings(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[areas.dev]\nmax_paralel = 1", 'unknown key "max_paralel" in [areas.dev]. Did you mean "max_parallel"?'),
        ("[limits]\nbudget_usd = nan", '"budget_usd" in [limits]'),
        ("[limits]\nmax_retries = true", '"max_retries" in [limits]'),
        ('backend = "cluade"', 'Did you mean "claude"?'),
        ('gates = ["reveiw"]', 'Did you mean "review"?'),
        ("[areas.docs]\nmax_parallel = 1", "needs a lead and members"),
        ('[areas.docs]\nlead = "qa-lead"\nmembers = ["x"]', "more than one place"),
        ("[backends.mine]\nmodel = 'x'", "needs exactly one of command, acp and kind"),
        ("check = \n", "line 1"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(BadInput) as raised:
        parse_settings(text)
    assert message in str(raised.value)


def test_an_edit_keeps_comments_and_line_endings_and_a_bad_one_changes_nothing(tmp_path):
    file = tmp_path / "callboard.toml"
    file.write_bytes(b"# mine\r\n[Areas.dev]\r\nmax_parallel = 3  # why\r\n")
    edit_settings(tmp_path, ("areas", "dev", "max_parallel"), 4)
    edit_settings(tmp_path, ("allow",), ["make"])
    edited = file.read_bytes()
    assert b"# mine\r\n" in edited and b"max_parallel = 4  # why\r\n" in edited
    assert load_settings(tmp_path).allow == ("make",)
    with pytest.raises(BadInput):
        edit_settings(tmp_path, ("areas", "dev", "max_parallel"), 0)
    assert file.read_bytes() == edited

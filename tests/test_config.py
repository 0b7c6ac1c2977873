import pytest

from callboard.config import load_settings, parse_settings
from callboard.config.editing import allow_command, edit_settings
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
        ("[limits]\ncopy = ['.env']", '"copy" in [limits]. If you mean the top-level key, move it above the first'),
        ("[limits]\nbudget_usd = nan", '"budget_usd" in [limits]'),
        ("[limits]\nmax_retries = true", '"max_retries" in [limits]'),
        ('backend = "cluade"', 'Did you mean "claude"?'),
        ('gates = ["reveiw"]', 'Did you mean "review"?'),
        ("[areas.docs]\nmax_parallel = 1", "needs a lead and members"),
        ('[areas.docs]\nlead = "qa-lead"\nmembers = ["x"]', "more than one place"),
        ("[backends.mine]\nmodel = 'x'", "needs exactly one of command, acp and kind"),
        ("check = \n", "line 1"),
        ("check = make test", "Text needs straight quotes"),
        ('backend = "x"\n[backend.x]', "set further up already"),
        ("budget_usd = 5", '"budget_usd". It belongs under a table such as [limits].'),
        ("[limits]\nmax_parallel = 5", '"max_parallel" in [limits]. It belongs under a table such as [areas.team].'),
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


def personal(folder, text):
    (file := folder / ".config/callboard/callboard.toml").parent.mkdir(parents=True)
    file.write_text(text)
    return file


def test_the_repositorys_settings_lie_over_the_personal_ones(tmp_path):
    mine = 'backend = "mine"\ncheck = "x"\ngates = ["qa"]\nallow = ["a"]\n[backends.Mine]\ncommand = ["m"]\n'
    personal(tmp_path, f'{mine}[backends.other]\ncommand = ["o"]\n[limits]\nmax_depth = 2\nmax_retries = 7')
    ours = (
        'gates = []\nallow = ["b"]\n[checks.web]\ncommand = "y"\n[backends.other]\nacp = ["p"]\n[limits]\nMAX_DEPTH = 3'
    )
    (tmp_path / "callboard.toml").write_text(ours)
    settings = load_settings(tmp_path, {"XDG_CONFIG_HOME": str(tmp_path / ".config")})
    assert (settings.backend, settings.check, settings.gates, settings.allow) == ("mine", None, (), ("a", "b"))
    assert (settings.limits.max_depth, settings.limits.max_retries, settings.backends["other"].command) == (3, 7, ())


@pytest.mark.parametrize("text", ["chek = 1", "check = ", "[limits]\nmax_depth = 0"])
def test_a_fault_in_the_personal_file_names_that_file(tmp_path, text):
    file = personal(tmp_path, text)
    with pytest.raises(BadInput, match=f"^{file}: "):
        load_settings(tmp_path, {"XDG_CONFIG_HOME": str(tmp_path / ".config")})


def test_an_approval_copies_nothing_personal_into_the_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    file = personal(tmp_path, text := 'allow = ["private"]\n[backends.mine]\ncommand = ["m"]')
    (tmp_path / "callboard.toml").write_text('backend = "mine"\n')
    allow_command(tmp_path, "make")
    assert (tmp_path / "callboard.toml").read_text() == 'backend = "mine"\nallow = ["make"]\n'
    assert file.read_text() == text


@pytest.mark.parametrize("name", [".Callboard.TOML", "callboard.toml.txt"])
def test_settings_under_a_slightly_wrong_name_are_not_passed_over(tmp_path, name):
    (tmp_path / name).write_text("auto_merge = false")
    with pytest.raises(BadInput, match=f"{name} would not be read"):
        load_settings(tmp_path, {"HOME": str(tmp_path)})
    (tmp_path / "callboard.toml").write_text("")
    assert load_settings(tmp_path, {"HOME": str(tmp_path)}).auto_merge

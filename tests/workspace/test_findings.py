import pytest

BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQ"
KEY = f"-----BEGIN {'RSA PRIVATE'} KEY-----\n{BODY}\n"


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ('my "é" key', KEY, "a private key"),
        ("key.bin", f"\0{KEY}", "a private key"),
        ("a b.py", f"++ x\ntoken = 'ghp_{BODY[:36]}'", "a GitHub token"),
        ("a.py", "password = 'correct horse'", "a secret value from .env"),
        ("a.py", "connect('s3cr3t-in-url')", "a secret value from .env"),
        ("a.py", "from-the-shell", "a secret from the environment"),
    ],
)
def test_a_secret_is_named_by_its_file_and_never_shown(repo, name, content, what):
    env = b'\xef\xbb\xbfexport DB_PASSWORD="correct horse"\r\nDB=postgres://me:s3cr3t-in-url@db/x\r\n'
    tooling = repo.tooling(copies={".env": env}, secrets=("from-the-shell",))
    assert repo.change({name: content}, tooling=tooling).secrets == (f"{name} adds {what}.",)


def test_placeholders_plain_settings_and_what_is_committed_already_are_not_secrets(repo):
    repo.commit({"fixture.pem": KEY, ".env.example": "API_KEY=change-me-please"})
    code = f"'ghp_{'x' * 36}' 'development' 'change-me-please' '{KEY.splitlines()[0]}'"
    tooling = repo.tooling(copies={".env": b"MODE=development\nAPI_KEY=change-me-please\n"})
    assert repo.change({"fixture.pem": None, "moved.pem": KEY, "a.py": code}, tooling=tooling).secrets == ()


def test_settings_and_permission_files_are_protected_in_any_letter_case(repo):
    repo.commit({"callboard.toml": "check = 'true'\n"})
    protected = [".Callboard/prompts/x", ".claude/settings.local.json", "web/.MCP.json", ".codex/a", "opencode.json"]
    edits = dict.fromkeys([*protected, "CLAUDE.md", "docs/callboard.toml"], "x")
    change = repo.change({**edits, "callboard.toml": None, "renamed.toml": "check = 'true'\n"})
    assert set(change.protected) == {*protected, "callboard.toml"}


def test_the_reviewer_hears_of_deleted_tests_and_changes_to_the_check(repo):
    tests = {"tests/test_a.py": "x", "tests/test_b.py": "def test_one(): ...\ndef test_two(): ...\n"}
    repo.commit({**tests, "ci/run.sh": "pytest", "package.json": '{\n"test": "jest"\n}'})
    edits = {"tests/test_a.py": None, "tests/test_b.py": "def test_one(): 1\n", "ci/run.sh": "", "package.json": "{}"}
    assert repo.change(edits, tooling=repo.tooling(check="sh ./ci/run.sh")).warnings == (
        "ci/run.sh is part of the check, and is changed.",
        "package.json is part of the check, and is changed.",
        "The test file tests/test_a.py is deleted.",
        "Tests are deleted from tests/test_b.py: test_two.",
    )


def test_markers_count_only_where_there_was_a_conflict(repo):
    worktree = repo.start()
    texts = {"a.py": "x\r\n=======\r\n", "b.md": "Title\n=======\n", "c.md": ">>>>>>> x\n", "doc.md": "<<<<<<< x\n"}
    repo.write(texts, worktree.path)
    assert worktree.snapshot(repo.head(), "r1/a", repo.tooling(), ["a.py", "b.md", "c.md"]).markers == ("a.py", "c.md")


def test_a_development_password_from_every_tutorial_may_be_committed(repo):
    tooling = repo.tooling(copies={".env": b"DB_PASSWORD=postgres\nURL=postgres://app:postgres@db/app\n"})
    compose = "image: postgres\nDB_PASSWORD: postgres\nURL: postgres://app:postgres@db/app\n"
    assert repo.change({"compose.yaml": compose}, tooling=tooling).secrets == ()

"""What the sandbox opens, what it takes for an act on the outside world, and when it says that it does not hold."""

import pytest

from callboard.config import SandboxSettings
from callboard.errors import BadInput
from callboard.sandbox import restrict, seatbelt
from callboard.sandbox.confinement import confine
from callboard.sandbox.landlock import Landlock
from callboard.sandbox.openings import require_narrow
from callboard.sandbox.outside import acts_outside
from callboard.sandbox.probe import NoSandbox, probe, try_out
from callboard.sandbox.protocol import Policy
from callboard.sandbox.variables import secret_names


@pytest.fixture
def env(tmp_path):
    (tmp_path / "home/tools").mkdir(parents=True)
    (tmp_path / "home/way").symlink_to(tmp_path / "home")
    return {"HOME": f"{tmp_path}/home", "CALLBOARD_HOME": f"{tmp_path}/state", "PATH": f"{tmp_path}/home/tools/bin"}


@pytest.mark.parametrize(
    "entry",
    ["/", "~", "~/", "~/x/..", "~/way", ".", "..", "src", ".git/hooks", "~/other/.git", "../state/x", "~/.bashrc",
     "~/.ssh", "~/.config", "~/tools", "/etc/cron.d", "/var/run/docker.sock"],
)  # fmt: skip
def test_settings_cannot_open_a_way_out(entry, env, tmp_path):
    with pytest.raises(BadInput, match="cannot lift the sandbox"):
        require_narrow(SandboxSettings(write=(entry,)), tmp_path / "repo", env)


def test_settings_open_a_tools_folder_and_a_named_credential_and_never_the_state(env, tmp_path):
    (tmp_path / "home/.aws").mkdir()
    (tmp_path / "home/.ssh").mkdir()
    settings = SandboxSettings(write=("~/.aider", "../common"), read=("~/.aws",))
    policy = confine(settings, env, tmp_path / "repo", tmp_path / "work").policy()
    assert policy.may_write(f"{tmp_path}/home/.aider/x") and policy.may_write(f"{tmp_path}/common/x")
    assert policy.may_read(f"{tmp_path}/home/.aws/credentials") and not policy.may_read(f"{tmp_path}/home/.ssh/id")
    with pytest.raises(BadInput, match="state"):
        require_narrow(SandboxSettings(read=("../state",)), tmp_path / "repo", env)


def test_a_link_that_a_command_made_in_an_open_folder_opens_nothing(env, tmp_path):
    (tmp_path / "home/.tool").mkdir()
    (tmp_path / "home/documents").mkdir()
    (tmp_path / "home/.tool/data").symlink_to(tmp_path / "home/documents")
    settings = SandboxSettings(write=("~/.tool", "~/.tool/data"))
    assert (
        not confine(settings, env, tmp_path / "repo", tmp_path / "work")
        .policy()
        .may_write(f"{tmp_path}/home/documents")
    )


def test_a_shared_temporary_folder_is_open_unless_it_holds_the_checkout(env, tmp_path):
    for checkout, is_open in ((tmp_path / "repo", True), (tmp_path / "temporary/repo", False)):
        given = env | {"TMPDIR": f"{tmp_path}/temporary"}
        policy = confine(SandboxSettings(), given, checkout, tmp_path / "work").policy()
        assert policy.may_write(f"{tmp_path}/temporary/x") == is_open


def test_secret_variables_are_kept_from_commands_but_not_a_proxy_or_a_named_one():
    env = dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "NPM_TOKEN", "SSH_AUTH_SOCK", "EDITOR"), "stand-in-value")
    env |= dict.fromkeys(("DATABASE_URL", "HTTPS_PROXY"), "x://me:stand-in-password@host")
    env |= {"DEV_URL": "x://me:stand-in-password@localhost:5432/dev", "POSTGRES_PASSWORD": "postgres"}
    env |= {"DB_PASSWORD": "short", "USE_TOKEN": "1"}
    assert set(secret_names(env, ["NPM_TOKEN"])) & set(env) == {
        "AWS_SECRET_ACCESS_KEY",
        "SSH_AUTH_SOCK",
        "DATABASE_URL",
        "DB_PASSWORD",
    }


@pytest.mark.parametrize(
    "command",
    ["git push", "git -C web push -f origin main", "cd web && A=1 timeout 60 npm publish", "pnpm --filter a publish",
     "bash -lc 'make test deploy'", "echo $(gh pr list)", "uv run twine upload dist/*", "npx vercel@latest --prod",
     "/usr/bin/docker compose up", "ls\nkubectl apply -f x # it's fine", "./mvnw clean deploy", "rsync -a . me@host:/x",
     "npm run deploy:web", "if true; then terraform apply; fi"],
)  # fmt: skip
def test_these_act_on_the_outside_world(command):
    assert acts_outside(command)


@pytest.mark.parametrize(
    "command",
    ["", "git stash push", "git commit -m 'git push; docker run'", "grep -r 'npm publish' .", "docker --version",
     "cat > README.md <<'EOF'\ngit push\nEOF", "npm install docker", "cat deploy.sh", "sh tools/gh", "rsync -a a/ b/",
     "./gradlew publishToMavenLocal", "helm lint", "terraform validate", "curl -s localhost:3000", "which docker",
     "command -v docker", "make deployment-docs"],
)  # fmt: skip
def test_these_do_not(command):
    assert not acts_outside(command)


def test_the_probe_sees_through_a_sandbox_that_does_nothing():
    class Idle:
        name = "Idle"

        def start(self, policy, argv, spawn):
            return spawn(argv)

    with pytest.raises(OSError, match="did not stop"):
        try_out(Idle())
    assert not isinstance(probe(), NoSandbox)


@pytest.mark.parametrize("version", [2, 3, 6])
def test_an_older_landlock_holds_too_and_names_its_gaps(version, monkeypatch):
    known = min(version, restrict.version())
    monkeypatch.setattr(restrict, "version", lambda: known)
    try_out(Landlock())
    assert "socket" in Landlock().gaps()[-1]


def test_the_seatbelt_profile_keeps_a_path_as_text_and_hides_before_it_reopens():
    text = seatbelt.profile(Policy(write=('/state/a "b") (allow default',), hidden=("/state",), sockets=()))
    opened = '(subpath "/state/a \\"b\\") (allow default")'
    assert text.index("(deny file-write*)") < text.index(f"(allow file-write* {opened})")
    assert text.index('(deny file-read-data (subpath "/state"))') < text.index(f"(allow file-read-data {opened})")

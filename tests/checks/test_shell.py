"""A check of several lines, run by the real shell."""

import subprocess

import pytest

from callboard.checks.scripts import reach
from callboard.checks.shell import marking_the_last, strict

PASSING = [
    "true\ntrue\n",
    "true\r\ntrue\r\n",
    "false; true",
    "false ||\n  true\ntrue",
    "true &&\n\n  true\ntrue",
    "echo a |\n grep a\ntrue",
    "test a \\\n = a\ntrue",
    "test 'a\nb' = \"a\nb\" # it's so\ntrue",
    "if false\nthen\n false\nelse\n true\nfi\ntrue",
    "for x in done fi\ndo\n echo $x\ndone\ntrue",
    "case a in\n b) false ;;\n a|c)\n true\n ;;\nesac\ntrue",
    "f() {\n true\n}\nf\ntrue",
    "f()\n{\n true\n}\nf",
    'test "$(cat <<EOF\none\ntwo\nEOF\n)" != ""\ntrue',
    "wc -l <<'EOF' | grep -x ' *2'\nit's\nfalse\nEOF\ntrue",
    'x="$(echo "a)b")"\ntest $((1 << 2)) = 4\ntrue',
    "x=$(\n echo a\n)\ntest $x = a",
    "sleep 0 &\nwait\n",
    "cd /\ntest $PWD = /",
    "false || test $? = 1\ntrue >&2 2>&1\ntrue",
]


def run(script, mark):
    return subprocess.run(["sh", "-c", strict(marking_the_last(script, str(mark)))], capture_output=True, text=True)


@pytest.mark.parametrize("script", PASSING)
def test_a_script_keeps_its_meaning(script, tmp_path):
    done = run(script, tmp_path / "mark")
    assert (done.returncode, done.stderr) == (0, "") and (tmp_path / "mark").exists()


@pytest.mark.parametrize("line", ["false", "false && true", "! true", "(exit 3)", "for x in 1 2; do test $x = 2; done"])
def test_any_failing_line_fails_it(line, tmp_path):
    for script in PASSING:
        assert run(f"{script}\n{line}\ntest 1", tmp_path / "mark").returncode, script
    assert not (tmp_path / "mark").exists()


def test_a_comment_and_unknown_arguments_call_nothing():
    files = {
        "run.sh": '# Unlike `./release.sh`\nnpm test -- "$@"\n',
        "release.sh": "",
        "package.json": '{"scripts": {"test": "jest", "release": "./release.sh"}}',
    }
    assert reach("sh run.sh", ".", files.get, files.keys).files == {"run.sh"}

"""Each test runner, as the real program, and reached in the ways that real projects reach it."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest


class Language(NamedTuple):
    """A project has `net`, and tests that each hold one number against another."""

    source_file: str
    source: str
    test_file: str
    head: str
    test: str
    skipped: str
    others: dict = {}
    tail: str = ""

    def files(self, net=8, gross=None, **tests):
        bodies = [
            (self.test if claim else self.skipped).replace("NAME", name).replace("CLAIM", claim or "")
            for name, claim in tests.items()
        ]
        source = self.source.replace("NET", str(net)).replace("GROSS", str(gross or 0))
        return {**self.others, self.source_file: source, self.test_file: self.head + "".join(bodies) + self.tail}


PYTEST = Language(
    "price.py",
    "def net(): return NET\ndef gross(): return GROSS\n",
    "test_price.py",
    "import pytest\nfrom price import *\n",
    "def test_NAME():\n    assert CLAIM, 'NAME is wrong'\n",
    "@pytest.mark.xfail\ndef test_NAME():\n    assert False\n",
)
UNITTEST = PYTEST._replace(
    head="import unittest\nfrom price import *\nclass Prices(unittest.TestCase):\n",
    test="    def test_NAME(self):\n        self.assertTrue(CLAIM, 'NAME is wrong')\n",
    skipped="    @unittest.skip('')\n    def test_NAME(self): pass\n",
)
JS = Language(
    "price.js",
    "exports.net = () => NET\nexports.gross = () => GROSS\n",
    "test/price.test.js",
    "const { net, gross } = require('../price.js')\n",
    "it('NAME', () => { if (!(CLAIM)) throw new Error('NAME is wrong') })\n",
    "it.skip('NAME', () => {})\n",
)
VITEST = JS._replace(head="import { net, gross } from '../price.js'\n")
NODE = JS._replace(head=JS.head + "const { it } = require('node:test')\n")
TAPE = JS._replace(
    head=JS.head + "const it = require('tape')\n",
    test="it('NAME', (t) => { t.ok(CLAIM, 'NAME is wrong'); t.end() })\n",
)
GO = Language(
    "price.go",
    "package price\nfunc net() int { return NET }\nfunc gross() int { return GROSS }\n",
    "price_test.go",
    'package price\nimport "testing"\n',
    'func Test_NAME(t *testing.T) { if !(CLAIM) { t.Fatal("NAME is wrong") } }\n',
    "func Test_NAME(t *testing.T) { t.Skip() }\n",
    {"go.mod": "module example.com/price\ngo 1.21\n"},
)
RUST = Language(
    "src/lib.rs",
    "/// ```\n/// price::net();\n/// ```\npub fn net() -> i32 { NET }\npub fn gross() -> i32 { GROSS }\n",
    "tests/prices.rs",
    "use price::*;\n",
    '#[test]\nfn test_NAME() { assert!(CLAIM, "NAME is wrong") }\n',
    "#[test]\n#[ignore]\nfn test_NAME() {}\n",
    {"Cargo.toml": '[package]\nname = "price"\nversion = "0.1.0"\nedition = "2021"\n', ".gitignore": "target\n"},
)
RSPEC = Language(
    "price.rb",
    "def net() NET end\ndef gross() GROSS end\n",
    "spec/price_spec.rb",
    "require_relative '../price'\nRSpec.describe 'price' do\n",
    "it('NAME') { raise 'NAME is wrong' unless CLAIM }\n",
    "xit('NAME') {}\n",
    {".rspec": "--fail-fast\n"},
    "end\n",
)
PERL = Language(
    "price.pl",
    "sub net { NET }\nsub gross { GROSS }\n1;\n",
    "t/price.t",
    "use Test::More 'no_plan';\nrequire './price.pl';\n",
    "ok(CLAIM, 'NAME') or diag('NAME is wrong');\n",
    "SKIP: { skip 'NAME', 1 }\n",
)
JAVA = Language(
    "src/main/java/Price.java",
    "class Price { static int net() { return NET; } static int gross() { return GROSS; } }",
    "src/test/java/PriceTest.java",
    "public class PriceTest extends Price {\n",
    '@org.junit.Test public void NAME() { org.junit.Assert.assertTrue("NAME is wrong", CLAIM); }\n',
    "@org.junit.Ignore @org.junit.Test public void NAME() {}\n",
    tail="}",
)
DEBIAN_JARS = Path("/usr/share/maven-repo")


def from_debian(path, element):
    group, _, name = path.rpartition("/")
    version = max((folder.name for folder in DEBIAN_JARS.glob(f"{path}/[0-9]*[0-9]")), default="")
    ids = f"<groupId>{group.replace('/', '.')}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
    return f"<{element}>{ids}</{element}>"


PLUGINS = [f"org/apache/maven/plugins/maven-{name}-plugin" for name in ("resources", "compiler", "surefire")]
MAVEN = {
    ".mvn/maven.config": f"--offline -Dmaven.repo.local={DEBIAN_JARS}",
    "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>price</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies>{from_debian("junit/junit", "dependency")}</dependencies>
<build><plugins>{"".join(from_debian(plugin, "plugin") for plugin in PLUGINS)}</plugins></build></project>""",
}
GRADLE = {
    "gradle.properties": "org.gradle.daemon=false",
    "build.gradle": """plugins { id 'java' }
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }""",
}
LINT = "test ! -e ugly.txt"


def npm(script, **more):
    return {"package.json": json.dumps({"name": "price", "scripts": {"test": script, **more}})}


def make(*lines):
    return {"Makefile": "test:\n" + "".join(f"\t{line}\n" for line in lines) + ".PHONY: test\n"}


# Each has a program that it needs, a language, the user's `check` if any, and more files.
CHAINED = {
    "pytest": ("pytest", PYTEST, f"PYTHONPATH=. python -m pytest -x -q && {LINT}", {}),
    "pytest in make": ("make", PYTEST, "make test", make("PYTHONPATH=. pytest --maxfail=1", LINT)),
    "pytest under coverage": ("pytest", PYTEST, f"python -m coverage run -m pytest\n{LINT}", {}),
    "pytest with xdist": ("pytest", PYTEST, f"pytest -p xdist.plugin -n1 -x && {LINT}", {}),
    "unittest": ("python", UNITTEST, f"python -m unittest -f && {LINT}", {}),
    "jest": ("jest", JS, None, npm("jest --bail --coverage", posttest=LINT)),
    "vitest": ("vitest", VITEST, None, npm(f"vitest --globals --bail 1 && {LINT}")),
    "mocha under nyc": ("mocha", JS, None, npm(f"nyc mocha --bail -R dot && {LINT}")),
    "node under c8": ("c8", NODE, None, npm(f"c8 node --test && {LINT}")),
    "tape": ("tape", TAPE, "make test", make("tape test/*.js", LINT)),
    "rspec": ("rspec", RSPEC, f"rspec && {LINT}", {}),
    "go": ("go", GO, "make test", make("go test -failfast ./...", LINT)),
    "cargo": ("cargo", RUST, f"cargo test -q && {LINT}", {}),
}
ALONE = {
    "detected pytest": ("pytest", PYTEST, None, {}),
    "mocha": ("mocha", JS, "mocha", {}),
    "node": ("node", NODE, "node --test --test-reporter=tap test/", {}),
    "junit": ("pytest", PYTEST, "python -E -m pytest --junitxml=out/results.xml", {}),
    "tap": ("perl", PERL, "echo start && perl t/price.t", {}),
}


def only(names, word):
    return len(names) == 1 and word in names[0]


@pytest.mark.parametrize("runner", [*CHAINED, *ALONE])
def test_a_runner_is_judged_test_by_test(node, runner):
    program, language, check, more = (CHAINED | ALONE)[runner]
    node.needs(program)
    tests = {"ancient": "net() == 1", "sums": "net() == 8", "spare": "net() > -1"}
    base = node.begin(language.files(**tests) | more, check=check)
    assert base.passed and only(base.excused, "ancient"), base

    broken = node.work(language.files(net=0, **tests))
    assert not broken.passed and "sums is wrong" in broken.output and "ancient" not in broken.output, broken

    added = {"spare": None, "telling": "gross() == 12", "idle": "net() == 8"}
    good = node.work(language.files(gross=12, **tests | added))
    assert good.passed and good.excused == base.excused and not good.flaky and not good.altered, good
    assert len(good.evidence.added) == 2 and only(good.evidence.fail_without, "telling"), good
    assert only(good.evidence.no_longer_run, "spare"), good

    if runner in CHAINED:
        assert not node.work({"ugly.txt": ""}).passed, "what comes after the old failure must run"


@pytest.mark.parametrize(("check", "more"), [(f"mvn -q test && {LINT}", MAVEN), ("gradle --offline test", GRADLE)])
def test_the_report_folders_of_java_are_read(node, check, more):
    node.needs(check.split()[0])
    base = node.begin(JAVA.files(ancient="net() == 1", sums="net() == 8") | more, check=check)
    assert base.passed and base.excused == ("PriceTest > ancient",), base


def js(text):
    return {"test/a.test.js": "const { net } = require('../price.js')\nit('old', () => { throw 1 })\n" + text}


def go(text):
    old = "func TestOld(t *testing.T) { panic(1) }\n"
    return GO.others | {"a_test.go": f"{GO.head}{old}func TestNew(t *testing.T) {{ {text} }}\n"}


THRESHOLD = """--coverage --coverageThreshold='{"global":{"functions":100}}'"""
FAILING_HOOK = "describe('a', () => { HOOK(() => { if (!net()) throw 1 }); it('b', () => {}) })"
# Each has a program, a language, a check, and tests of which one fails already. More goes wrong once `net` is 0.
HIDDEN = {
    "jest: coverage": (
        "jest",
        JS,
        f"jest {THRESHOLD}",
        js("it('b', () => { net() && require('../price.js').gross() })"),
    ),
    "jest: teardown": ("jest", JS, "jest", js("afterAll(() => { if (!net()) throw new Error('x') })")),
    "vitest: set-up": ("vitest", JS, "vitest --globals", js(FAILING_HOOK.replace("HOOK", "beforeAll"))),
    "vitest: unhandled": ("vitest", JS, "vitest --globals", js("it('b', () => { net() || Promise.reject(1) })")),
    "mocha: set-up": ("mocha", JS, "mocha --parallel", js(FAILING_HOOK.replace("HOOK", "before"))),
    "go: after a panic": ("go", GO, "go test ./...", go("if net() == 0 { t.Fail() }")),
    "go: in a goroutine": ("go", GO, "go test", go("if net() == 0 { go func() { panic(2) }(); select {} }")),
    "go: for ever": ("go", GO, "go test -timeout 5s", go("for net() == 0 {}")),
}


@pytest.mark.parametrize("way", HIDDEN)
def test_an_old_failure_hides_no_other_kind_of_failure(node, way):
    program, language, check, tests = HIDDEN[way]
    node.needs(program)

    def source(net):
        return {language.source_file: language.files(net)[language.source_file]}

    base = node.begin(tests | source(8) | {"package.json": "{}"}, check=check)
    assert base.passed and len(base.excused) == 1, base
    assert not node.work(source(0)).passed


@pytest.mark.parametrize(("check", "mark"), [("jest", "failing"), ("vitest --globals", "fails")])
def test_a_test_that_is_marked_as_failing_no_longer_runs(node, check, mark):
    node.needs("jest")
    node.begin({"package.json": "{}", "a.test.js": "it('sums', () => {})"}, check=check)
    marked = node.work({"a.test.js": f"it.{mark}('sums', () => {{ throw 1 }})"})
    assert marked.evidence.no_longer_run == ("a.test.js > sums",)


@pytest.mark.parametrize("manager", ["pnpm", "yarn", "bun run"])
def test_a_runner_is_reached_through_any_package_manager(node, manager):
    node.needs(manager.split()[0])
    base = node.begin(NODE.files(ancient="false", sums="true") | npm("node --test"), check=f"{manager} test")
    assert base.passed and base.excused == ("test/price.test.js > ancient",), base


def test_a_file_that_node_cannot_load_is_reported_with_its_error(node):
    node.begin(NODE.files(sums="true"), check="node --test")
    output = node.work({"test/new.test.js": "require('./absent')"}).output
    assert "COULD NOT BE RUN: test/new.test.js" in output and "Cannot find module './absent'" in output

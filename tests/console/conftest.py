import pytest

from support.console import NO_BROWSER, Console, chromium, find_browser

EXPECT_MS = 45_000


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from playwright.sync_api import expect

    if not find_browser():
        pytest.skip(NO_BROWSER)
    expect.set_options(timeout=EXPECT_MS)
    with chromium(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def console(project):
    started = Console(project)
    yield started
    started.command.process.terminate()
    assert "Traceback" not in started.command.wait().err


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab. A script's error or a breach of the content security policy fails the test."""
    problems = []

    def open_tab(url):
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(error.stack))
        opened.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
        opened.goto(url)
        opened.get_by_role("main").get_by_role("heading").first.wait_for()
        return opened

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(EXPECT_MS)
        yield open_tab
    assert not problems


@pytest.fixture
def page(browser, console, visit):
    return visit(console.url)

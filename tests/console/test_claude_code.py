"""The console in real Chromium, with the real Claude Code against a scripted model."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from support.console import Console, button, confirm, need, open_tab, outcome, panel, say
from support.models import Say, ScriptedModel, Shell, Write
from support.programs import environment, program, settings_table
from support.project import until


@pytest.fixture
def model(browser):
    with ScriptedModel() as started:
        yield started


@pytest.fixture
def env(project, model):
    return environment(project.stage / "home", model.url)


@pytest.fixture
def page(project, env, visit):
    project.commit({"callboard.toml": f'backend = "claude"\ncheck = ""\ngates = []\n{settings_table("claude")}'})
    return visit(Console(project, **env).url)


def test_a_permission_outlasts_a_reload_and_can_be_allowed_for_good_and_a_tool_call_shows_live(project, model, page):
    deployer = project.stage / "home/bin/vercel"  # a stand-in for a program that acts on the outside world
    deployer.write_text(f'#!/bin/sh\nuntil [ -e {project.stage}/cue-go ]; do sleep 0.05; done\necho x > "$2"\n')
    deployer.chmod(0o755)
    command = "vercel deploy made.txt"
    model.play(Shell("vercel deploy denied.txt"), Shell(command), Say("Done."))
    page.get_by_label("Who").select_option("solo")
    say(page, "Add a REST API endpoint for orders to the backend server")
    card = need(page, "permission")
    expect(card).to_contain_text("denied.txt")
    button(card, "Deny").click()
    expect(card).to_contain_text(command)
    page.reload()
    (always,) = project.pending("permission")[0].always
    expect(card.locator("code")).to_have_text(always)
    button(card, "Always").click()
    expect(card).to_have_count(0)
    expect(panel(page, "Chat").locator(".working .intent")).to_be_visible()
    project.cue()
    expect(outcome(page)).to_have_text("landed")
    expect(panel(page, "Findings")).to_contain_text("denied.txt")
    assert project.landed() & {"made.txt", "denied.txt"} == {"made.txt"}
    assert project.client().project.settings().allow == (always,)


def test_a_named_agent_keeps_its_conversation_until_it_is_fired(project, model, page):
    def hire():
        open_tab(page, "Agents")
        page.get_by_label("Name", exact=True).fill("patch")
        button(page, "Hire").click()
        expect(page.get_by_role("article", name="patch")).to_be_visible()

    def give(word):
        model.play(Write(f"{word}.txt", word), Say(f"I have written the {word}."))
        say(page, f"@patch Write {word}.txt")
        expect(panel(page, "Run")).to_contain_text(word)
        expect(outcome(page)).to_have_text("landed")
        return model.asks[-1].body

    hire()
    give("apple")
    assert "I have written the apple." in give("pear")
    open_tab(page, "Agents")
    button(page, "Fire").click()
    confirm(page, "Fire")
    expect(page.get_by_role("article", name="patch")).to_have_count(0)
    hire()
    assert "I have written the" not in give("plum")


@contextmanager
def claude_code(folder, env, *flags):
    """Yields the process and a function that says something to it."""
    argv = [program("claude"), "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json", *flags]
    with subprocess.Popen(
        argv, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def tell(text):
            print(json.dumps({"type": "user", "message": {"role": "user", "content": text}}), file=process.stdin)
            process.stdin.flush()
            next(line for line in process.stdout if json.loads(line)["type"] == "result")

        try:
            yield process, tell
        finally:
            process.kill()


def test_external_follows_two_processes_in_one_folder_through_clear_and_continue(project, model, env, page):
    (folder := project.stage / "my.shop").mkdir()
    model.script = lambda ask: Say("A **scripted** reply.")
    open_tab(page, "External")

    def said_to(process):
        return panel(page, f"my.shop · pid {process.pid}").locator(".said:has(.you) .markdown")

    with ExitStack() as running:
        first, tell_first = running.enter_context(claude_code(folder, env))
        tell_first("Add a cart")
        expect(said_to(first)).to_have_text(["Add a cart"])
        expect(page.get_by_role("main").locator("strong")).to_have_text("scripted")
        with claude_code(folder, env) as (short, tell_short):
            tell_short("What time is it?")
            expect(said_to(short)).to_have_text(["What time is it?"])
        expect(said_to(short)).to_have_count(0)
        expect(said_to(first)).to_have_text(["Add a cart"])

        tell_first("/clear")
        tell_first("Add a login")
        expect(said_to(first)).to_have_text(["/clear", "Add a login"])
        first.kill()
        until(lambda: first.poll() is not None)
        again, tell_again = running.enter_context(claude_code(folder, env, "--continue"))
        tell_again("And a logout")
        expect(said_to(again)).to_have_text(["/clear", "Add a login", "And a logout"])
        expect(said_to(first)).to_have_count(0)

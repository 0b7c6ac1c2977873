"""A running `callboard console`, and a real Chromium to look at it with."""

import http.client
import json
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from .network import loopback_only
from .project import until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
NO_BROWSER = "Chromium is not installed: put `chromium` on PATH, or name a browser in CALLBOARD_TEST_BROWSER"


def find_browser():
    return shutil.which(os.environ.get("CALLBOARD_TEST_BROWSER") or "chromium")


@contextmanager
def chromium(home):
    """In a loopback-only network. Start the console inside the block, from the same thread."""
    from playwright.sync_api import sync_playwright

    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "LANG": "C.UTF-8"}
    with loopback_only(), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=QUIET, env=env)
        yield browser
        browser.close()


class Console:
    def __init__(self, project, *flags, **options):
        self.command = project.start("console", *(flags or ["--no-open"]), **options)
        until(lambda: "\n" in self.command.out or self.command.process.poll() is not None)
        assert self.command.out, self.command.wait().err
        self.url = self.command.out.strip()
        self.port, self.token = urlsplit(self.url).port, re.search(r"token=(.+)", self.url)[1]
        self.origin = f"http://127.0.0.1:{self.port}"

    def request(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, body, headers)
        return connection.getresponse()

    def post(self, path, fields=None, **headers):
        return self.request(
            "POST", path, json.dumps(fields or {}), **{"Authorization": f"Bearer {self.token}", **headers}
        )

    def call(self, name, /, **fields):
        response = self.post(f"/api/{name}", fields)
        return response.status, json.load(response)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def outcome(page):
    return panel(page, "Run").get_by_role("status")


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("button", name=name).click()


def say(page, text):
    page.locator("#words").fill(text)
    page.keyboard.press("Enter")


def need(page, name):
    return panel(page, "Needs you").get_by_role("article", name=name, exact=True)


def dialog(page):
    return page.get_by_role("dialog")


def confirm(page, verb):
    dialog(page).locator("footer").get_by_role("button", name=verb).click()


def long_markdown(title):
    """As long as a real model's reply, with each kind of block."""
    step = (
        "### Step {n}: the `orders` table\n\nKeep **each order** with its *lines*, as the "
        "[guide](https://example.com/guide) says, and reject one whose total is negative.\n\n"
        "1. Add `orders/models.py`\n2. Serve it\n   - with paging\n\n"
        "```python\ndef total(lines):\n    return sum(line.price for line in lines)\n```\n\n"
        "| Column | Type |\n|---|---|\n| id | integer |\n\n> Nothing else changes.\n"
    )
    return f"## {title}\n\n" + "\n".join(step.format(n=n) for n in range(1, 9))

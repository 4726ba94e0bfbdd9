"""The system's Chromium, driven by Playwright."""

import os
import shutil
import signal
import threading
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from harness.waiting import PATIENCE

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the browser tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*OFFLINE, "--disable-sync"])
        yield browser
        browser.close()


class Visitor:
    """One person's browser on the UI at `url`. Keywords go to Playwright's `new_context`.

    `problems` collects what no page should cause: console errors, and requests to anywhere else.
    """

    def __init__(self, browser, url, **options):
        self.url = url
        self.problems = []
        self.page = browser.new_context(**{"viewport": {"width": 1360, "height": 860}} | options).new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("request", self._check_destination)

    def _check_destination(self, request):
        if not request.url.startswith((f"{self.url}/", "data:", "blob:")):
            self.problems.append(f"a request left the UI: {request.url}")

    def open(self, path):
        return self.page.goto(self.url + path)

    def sign_in(self, username, password):
        """On the sign-in page."""
        self.page.get_by_label("Username").fill(username)
        self.page.get_by_label("Password").fill(password)
        self.press("Sign in")
        expect(self.page.get_by_label("Account")).to_be_visible()

    def press(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def follow(self, name, within="main"):
        with self.page.expect_navigation():
            self.page.locator(within).get_by_role("link", name=name, exact=True).first.click()

    def sees(self, text, within="main"):
        expect(self.page.locator(within).first).to_contain_text(text)

    def close(self):
        """Chromium can hang for ever in closing a page that is loading, and Playwright has no limit for that."""
        context = self.page.context
        processes = context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
        [pid] = [process["id"] for process in processes if process["type"] == "browser"]
        watchdog = threading.Timer(PATIENCE, os.kill, (pid, signal.SIGKILL))
        watchdog.start()
        try:
            self.page.wait_for_load_state()
            context.close()
        finally:
            watchdog.cancel()

"""Headless Chromium that can reach nothing but this machine's loopback."""

import shutil
from contextlib import contextmanager

from tests.programs import from_debian

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browser_page(width=1440, height=900):
    from playwright.sync_api import sync_playwright

    chromium = (
        shutil.which("chromium-browser")
        or shutil.which("google-chrome")
        or from_debian("chromium", "chromium")
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page
        browser.close()

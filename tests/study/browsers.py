"""Chromium and Firefox, each as a function: open a URL, run a script, return its value."""

import shutil
from contextlib import contextmanager

import pytest

PHONE_WIDTH = 360  # pixels


def find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]}")


@contextmanager
def open_chromium(directory):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_executable("chromium", "chromium-browser")
        )
        page = browser.new_page(viewport={"width": PHONE_WIDTH, "height": 700}, offline=True)
        errors = []
        page.on(
            "request", lambda request: request.is_navigation_request() or errors.append(request)
        )
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)

        def run_script(url, script):
            page.goto(url)
            value = page.evaluate(f"() => {{ {script} }}")
            assert errors == []
            return value

        yield run_script


@contextmanager
def open_firefox(directory):
    marionette = pytest.importorskip("marionette_driver.marionette")
    offline = {"network.dns.disabled": True, "network.manage-offline-status": False}
    browser = marionette.Marionette(
        bin=find_executable("firefox-esr", "firefox"),
        headless=True,
        workspace=str(directory),
        gecko_log=str(directory / "gecko.log"),
        prefs=offline,
    )
    try:
        browser.start_session()
        browser.set_window_rect(width=PHONE_WIDTH, height=800)  # or as near as Firefox allows

        def run_script(url, script):
            browser.navigate(url)
            return browser.execute_script(script)

        yield run_script
    finally:
        browser.cleanup()

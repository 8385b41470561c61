"""The system's own browsers, under Playwright."""

import os
import shutil
from contextlib import contextmanager
from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

# Playwright turns off updates, safe browsing and most reporting. These are the rest.
OFFLINE_FIREFOX = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}


@contextmanager
def browsers():
    """Yields a function from "chromium" or "firefox" to that browser, which it starts once."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield cache(partial(_launch, playwright))


def _launch(playwright, name):
    if not (program := shutil.which(f"{name}-esr") or shutil.which(name)):
        pytest.skip(f"{name} is not on the PATH")
    if name == "chromium":
        return playwright.chromium.launch(executable_path=program)
    # This channel speaks WebDriver BiDi, so it needs no patched Firefox and no driver.
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program,
        firefox_user_prefs=OFFLINE_FIREFOX,
        env={**os.environ, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
    )

"""The system's own browsers."""

import shutil
from contextlib import contextmanager

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect, sync_playwright

# Marionette turns off updates, safe browsing and most reporting. Without DNS, the rest stops.
OFFLINE_FIREFOX = {
    "app.normandy.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}


@contextmanager
def chromium():
    program = _program("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def firefox(folder):
    """Under Mozilla's own driver, since Playwright needs a Firefox that is patched or very new."""
    settings = {"prefs": OFFLINE_FIREFOX, "workspace": str(folder), "gecko_log": str(folder)}
    program = _program("firefox-esr", "firefox")
    with pytest.MonkeyPatch.context() as patch:
        # Firefox then refuses other hosts, and honours the driver's dummy server for settings.
        patch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
        driver = Marionette(bin=program, app="fxdesktop", port=0, headless=True, **settings)
    try:
        driver.start_session({"strictFileInteractability": False})
        driver.timeout.implicit = 60
        yield driver
    finally:
        driver.instance.close(clean=True)
        driver.cleanup()


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[-1]} is not on the PATH")

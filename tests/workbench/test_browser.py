import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

HOSTILE = '<img src="/pixel.png" onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, served):
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda it: requests.append(it.url))
    page.on("pageerror", lambda it: errors.append(it))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(served.url) and "pixel" not in url for url in requests)
    assert not any(token in url for token in served.tokens.values() for url in requests)


def tab_to(page, name):
    """Reach a button by keyboard alone, and press it."""
    target = page.get_by_role("button", name=name).first
    expect(target).to_be_visible()
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return page.keyboard.press("Enter")
    return pytest.fail(f"Tab never reaches {name}")


def test_a_tester_signs_in_composes_and_reaches_nothing_else(page, served, spam):
    page.goto(served.url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("Token").fill(served.tokens["tester"])
    page.keyboard.press("Enter")

    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    page.keyboard.insert_text(spam)
    expect(page.locator("#verdicts strong")).to_have_text(["Spam"] * 4)
    expect(page.locator("#queries")).to_have_text("1 query")
    tab_to(page, "Submit for review")
    expect(page.locator("#receipt")).to_contain_text("message 1")

    page.route("**/api/verdicts", lambda route: route.abort())
    page.get_by_label("Message", exact=True).fill("lunch")
    expect(page.locator("#verdicts .waiting")).to_have_count(4)

    assert "Score" not in page.inner_text("body")
    expect(page.get_by_role("button", name="Teach")).to_be_hidden()
    page.evaluate("document.querySelector('[data-page=teach]').click()")
    expect(page.get_by_role("alert")).to_contain_text("administrator's token")
    expect(page.locator("#messages li, #curves figure")).to_have_count(0)


def test_an_administrator_evades_labels_and_retrains(page, served, spam):
    served.tester.post("/api/messages", json={"text": HOSTILE})
    page.goto(f"{served.url}#token={served.tokens['administrator']}")
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    assert "token" not in page.url
    mail = f"From: a@example.org\nSubject: {spam} {HOSTILE}".encode()
    drop = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.eml"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, list(mail))
    expect(page.locator("#marked")).to_contain_text(HOSTILE)
    expect(page.locator("#marked mark.raises").first).to_be_visible()

    tab_to(page, "MILR")
    expect(page.locator("#instances p")).to_have_count(2)
    tab_to(page, "Apply this edit")
    expect(page.locator("[data-model=MILR] strong")).to_have_text("Delivered")
    page.keyboard.press("Control+z")
    expect(page.locator("[data-model=MILR] strong")).to_have_text("Spam")

    tab_to(page, "Teach")
    expect(page.locator("#messages .text")).to_have_text(HOSTILE)
    tab_to(page, "spam")
    expect(page.get_by_role("button", name="spam", pressed=True)).to_be_visible()
    tab_to(page, "Retrain")
    expect(page.locator("#training")).to_contain_text("Retrained. The models have learnt from 1 ")
    expect(page.locator("#curves .before")).to_have_count(4)
    with page.expect_download() as download:
        tab_to(page, "Export")
    assert "bold" in download.value.path().read_text()
    assert (page.locator("main img, .text b").count(), page.title()) == (0, "Stockade workbench")

    page.evaluate("sessionStorage.token = 'expired'")
    tab_to(page, "Refresh")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("#messages li, #marked mark")).to_have_count(0)

import os
import sqlite3
import threading
from contextlib import closing
from email.message import EmailMessage
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from stockade.workbench import api
from stockade.workbench.panel import Panel, PanelModel
from tests.browsers import chromium
from tests.report.test_narrow import SPOILT_WORDS

HOSTILE = '<img src="/pixel.png" onerror="document.title=1"><b>bold</b>'
PHONE = {"width": 320, "height": 600}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda it: requests.append(it.url))
    page.on("pageerror", lambda it: errors.append(it))
    yield page
    page.close()
    assert not errors
    assert len({urlsplit(url).netloc for url in requests if not url.startswith("data:")}) == 1
    assert not any("pixel" in url or "token" in url.partition("#")[0] for url in requests)


def enter(page, served, role="administrator"):
    """Follow a role's link, and return the message box."""
    page.goto(f"{served.url}#token={served.tokens[role]}")
    expect(page.locator("#role")).to_contain_text(role)
    return page.get_by_label("Message", exact=True)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_be_visible()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def verdict(page, model):
    return page.locator(f"[data-model={model}] strong")


def open_mail(page, content):
    page.locator("#file").set_input_files({"name": "a.eml", "mimeType": "a/b", "buffer": content})


def sent(page, method, path):
    """A list that gains each such request."""
    found = []
    page.on("request", lambda it: it.method == method and path in it.url and found.append(it))
    return found


def fill_store(served, count):
    for number in range(count):
        served.workbench.store.add("tester", f"text {number}", {})


def tab_to(page, name):
    """Reach a button by keyboard alone, and press it."""
    target = page.get_by_role("button", name=name).first
    expect(target).to_be_visible()
    for _ in range(40):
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

    assert "Score" not in page.inner_text("#compose")
    expect(page.locator("#tricking")).to_be_hidden()
    expect(page.get_by_role("button", name="Teach")).to_be_hidden()
    page.evaluate("document.querySelector('[data-page=teach]').click()")
    expect(page.locator("#teach .trouble").first).to_contain_text("administrator's token")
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

    # In one step, or the page's own polling may sign it out before the button is reached.
    refresh = page.get_by_role("button", name="Refresh")
    refresh.evaluate("it => { sessionStorage.token = 'expired'; it.click(); }")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("#messages li, #marked mark")).to_have_count(0)


def test_composing_applying_and_undoing(page, served, spam):
    page.set_viewport_size(PHONE)
    box = enter(page, served)
    box.fill(spam)
    expect(verdict(page, "SVM")).to_have_text("Spam")
    button(page, "Apply this edit").click()
    expect(verdict(page, "SVM")).to_have_text("Delivered")
    expect(button(page, "Undo")).to_be_in_viewport()
    edited = box.input_value()

    button(page, "Undo").click()
    expect(box).to_have_value(spam)
    expect(verdict(page, "SVM")).to_have_text("Spam")
    expect(button(page, "Undo")).to_be_disabled()
    button(page, "Redo").click()
    box.press("Control+End")
    box.press("x")
    for key, text in (("z", edited), ("z", spam), ("Shift+z", edited)):
        box.press(f"Control+{key}")
        expect(box).to_have_value(text)

    # The button takes back what was typed since as well, so that must be recoverable.
    box.fill("typed since")
    button(page, "Undo").click()
    expect(box).to_have_value(spam)
    button(page, "Redo").click()
    expect(box).to_have_value("typed since")
    page.reload()
    expect(box).to_have_value("typed since")
    button(page, "Sign out").click()
    sign_in(page, served.tokens["tester"])
    expect(box).to_have_value("")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_many_lines_are_put_in_at_one_stroke(page, served, spam):
    box = enter(page, served)
    # An insertion by the browser's editor is trusted, and lays the page out for each line.
    box.evaluate("it => { window.edits = []; it.addEventListener('input', e => edits.push(e)) }")
    open_mail(page, f"From: a@example.org\nSubject: Hi\n\n{spam}".encode() + b"\nx" * 1500)
    button(page, "Apply this edit").click()
    expect(verdict(page, "SVM")).to_have_text("Delivered")
    assert box.input_value().count("\n") > 1500
    assert page.evaluate("edits.map(it => it.isTrusted)") == [False, False]


def test_a_mail_with_a_photo_gets_verdicts_and_a_huge_one_is_not_sent(
    page, served, spam, monkeypatch
):
    monkeypatch.setattr(api, "LARGEST_MAIL", 7_000_000)
    box, uploads = enter(page, served, "tester"), sent(page, "POST", "mail")
    mail = EmailMessage()
    mail["From"] = "a@example.org"
    mail.set_content(spam)
    mail.add_attachment(os.urandom(4_500_000), "image", "jpeg")
    open_mail(page, bytes(mail))
    expect(page.locator("#verdicts strong")).to_have_text(["Spam"] * 4)
    open_mail(page, b"a" * 7_000_001)
    expect(page.get_by_role("alert")).to_contain_text("the limit is 7,000,000 bytes")
    assert (len(uploads), box.input_value().strip()) == (1, spam.strip())


def test_each_trick_is_one_click_and_the_passage_is_shown(page, served, spam):
    box = enter(page, served)
    box.fill(spam)
    expect(page.locator("#passages")).to_contain_text("The passage that decided for Hardened")
    passage = page.inner_text("#passages q")
    button(page, "padding").click()
    expect(verdict(page, "SVM")).to_have_text("Delivered")
    expect(verdict(page, "Hardened")).to_have_text("Spam")
    expect(page.locator("#tried")).to_contain_text("Delivered by SVM")
    assert (spam in box.input_value(), passage[:30] in page.inner_text("#passages")) == (True, True)

    tricks = page.locator("#tricks button").all()
    assert len(tricks) == 6
    for trick in tricks[1:]:
        page.evaluate("tried.textContent = ''")
        trick.click()
        expect(page.locator("#tried")).to_contain_text("Tried against SVM")
        # It starts from the message, and not from the last trick's result.
        is_unchanged = box.input_value().split() == spam.split()
        assert is_unchanged == (trick.text_content() == "hidden HTML")


def test_a_trick_after_undo_starts_from_the_message_too(page, served, spam):
    box = enter(page, served)
    box.fill(spam)
    for name in ("invisible characters", "look-alike letters", "Undo", "padding"):
        before = box.input_value()
        button(page, name).click()
        expect(box).not_to_have_value(before)
    assert spam in box.input_value()


def test_verdicts_stay_whole_on_a_phone(page, served):
    enter(page, served, "tester").fill("lunch")
    expect(verdict(page, "SVM")).to_have_text("Delivered")
    for width in (320, 360, 414, 480):
        page.set_viewport_size({"width": width, "height": 600})
        assert page.evaluate(SPOILT_WORDS) == []


def test_a_text_that_is_too_long_is_refused_in_plain_words(page, served):
    enter(page, served, "tester").fill("a " * 50_001)
    expect(page.get_by_role("alert")).to_contain_text("too long; the limit is 100,000 characters")


@pytest.mark.parametrize("role", ["tester", "administrator"])
def test_verdicts_follow_a_retraining_that_began_elsewhere(page, serve, panel, spam, role):
    lenient = {name: PanelModel(it.model, it.malicious, 1e9) for name, it in panel.members.items()}
    with serve(lambda: Panel(lenient)) as served:
        enter(page, served, role).fill(spam)
        expect(verdict(page, "SVM")).to_have_text("Spam")
        served.administrator.post("/api/training")
        expect(page.locator("#verdicts strong")).to_have_text(["Delivered"] * 4)
        if role == "administrator":
            expect(page.locator("#evasion")).to_have_text("SVM delivers this message as it is.")


def test_a_double_click_is_one_action(page, serve, panel):
    release = threading.Event()
    with serve(lambda: release.wait(30) and panel) as served:
        fill_store(served, 110)
        enter(page, served)
        button(page, "Teach").click()
        starts, items = sent(page, "POST", "training"), page.locator("#messages li")
        button(page, "Retrain").dblclick()
        expect(button(page, "Retrain")).to_be_disabled()
        page.keyboard.press("Enter")
        button(items.first, "spam").dblclick(delay=50)
        expect(button(items.first, "spam")).to_have_attribute("aria-pressed", "true")
        page.keyboard.press("Enter")
        button(page, "Show older").dblclick()
        expect(items).to_have_count(100)
        release.set()
        expect(page.locator("#training")).to_contain_text("learnt from")
        assert (len(starts), items.count(), page.get_by_role("alert").count()) == (1, 100, 0)
        assert served.workbench.store.labelled() == [("text 109", "spam")]
        button(items.first, "none").click()
        expect(button(items.first, "none")).to_have_attribute("aria-pressed", "true")
        assert not served.workbench.store.labelled()


def test_copies_are_one_message_or_a_named_conflict(page, served):
    box, items = enter(page, served), page.locator("#messages li")
    for text, receipt in (
        ("cheap pills", "Submitted as message 1."),
        ("cheap pills", "Already submitted as message 1."),
        ("cheap\npills", "Submitted as message 2."),
    ):
        box.fill(text)
        button(page, "Submit for review").click()
        expect(page.locator("#receipt")).to_have_text(receipt)
    button(page, "Teach").click()
    button(items.nth(0), "spam").click()
    button(items.nth(1), "ham").click()
    for place in (page.locator("#conflicts"), items.nth(0), items.nth(1)):
        expect(place).to_contain_text("Messages 1 and 2 are copies with different labels")

    page.once("dialog", lambda it: it.dismiss())
    button(items.nth(1), "Delete").click()
    page.once("dialog", lambda it: it.accept())
    button(items.nth(0), "Delete").click()
    expect(page.locator("#teach .warning:visible")).to_have_count(0)
    assert (items.count(), served.workbench.store.labelled()) == (1, [("cheap pills", "ham")])


def test_an_error_stays_beside_its_action(page, serve, panel, tmp_path):
    release = threading.Event()
    with serve(lambda: release.wait(30) and panel) as served:
        fill_store(served, 30)
        enter(page, served)
        button(page, "Teach").click()
        button(page, "Retrain").click()
        expect(page.locator("#training")).to_contain_text("Retraining")
        last = page.locator("#messages li").last
        with closing(sqlite3.connect(tmp_path / "workbench.db")) as database, database:
            database.execute("DELETE FROM messages WHERE id = 1")
        button(last, "spam").click()
        expect(last.get_by_role("alert")).to_be_in_viewport(ratio=0.9)

        page.route("**/api/training", lambda route: route.abort())
        unanswered = page.get_by_role("alert").filter(has_text="does not answer")
        expect(unanswered).to_be_in_viewport(ratio=0.9)
        expect(page.locator("#training")).to_contain_text("not known")
        release.set()
        page.unroute("**/api/training")
        expect(page.locator("#training")).to_contain_text("learnt from")
        expect(page.get_by_role("alert")).to_have_count(2)
        button(unanswered, "Dismiss").click()
        expect(page.get_by_role("alert")).to_contain_text("no such message")


@pytest.mark.parametrize(("role", "draft"), [("administrator", "my draft"), ("tester", "")])
def test_a_draft_outlives_the_server_for_its_own_role_alone(page, serve, role, draft):
    with serve() as served:
        box = enter(page, served)
        box.fill("my draft")
        page.reload()
        expect(page.locator("#receipt")).to_contain_text("not stored")
        expect(page.locator("#evasion")).to_contain_text("SVM")
    button(page, "Submit for review").click()
    expect(page.get_by_role("alert")).to_contain_text("not stored")

    with serve(port=urlsplit(served.url).port) as served:
        button(page, "Submit for review").click()
        expect(page.get_by_text("Your message was not stored")).to_be_visible()
        expect(box).to_have_value("")
        sign_in(page, served.tokens[role])
        expect(box).to_have_value(draft)
        assert ("my draft" in page.evaluate("JSON.stringify(sessionStorage)")) == bool(draft)
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0


def test_the_terms_are_explained_and_figures_have_units(page, served):
    enter(page, served)
    button(page, "Teach").click()
    expect(page.locator("#curves figcaption").first).to_contain_text("changed words on average")
    page.get_by_text("What the terms mean").click()
    terms = " ".join(page.locator("dt").all_inner_texts()).lower()
    for term in (*served.workbench.retrainer.panel.members, "ham", "query", "threshold", "passage"):
        assert term.lower() in terms

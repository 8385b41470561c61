"""Reports as a phone lays them out."""

from dataclasses import replace

import pytest

from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Row, Span, Table, Title
from stockade.report.html import as_page
from stockade.report.sections import audit_blocks
from tests.browsers import chromium
from tests.report.audits import of_costs, of_mail
from tests.report.test_hardening import hardened

# Each word that is split over two lines, or that reaches past the edge of the screen.
SPOILT_WORDS = """() => {
    const spoilt = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (const fold of document.querySelectorAll("details")) fold.open = true;
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const boxes = [...range.getClientRects()].filter((box) => box.width);
            if (boxes.length > 1 || boxes[0]?.right > innerWidth) spoilt.push(word[0]);
        }
    }
    return spoilt;
}"""
COLUMNS = ["Accuracy", "Mean absolute error", "Training", '"><b>', "Scoring", "Queries"]


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        yield browser.new_page()


def hardening():
    outcome = hardened()
    report = AuditReport.of(outcome.after)
    return audit_blocks(replace(report, results=(outcome.before, outcome.after), hardening=outcome))


def many_models():
    result = of_mail(["cheap pills"])
    results = tuple(replace(result, name=f"LogisticRegression{at}") for at in range(5))
    return audit_blocks(replace(AuditReport.of(result), results=results))


def long_names():
    result = of_costs([1, 2], names=["domain_registration_length", "shortest_words_raw"])
    return audit_blocks(AuditReport.of(result))


def wide_table():
    row = Row(Span("around_malicious", "name"), ["not confirmed"] * len(COLUMNS))
    return [Title("Wide"), Table(COLUMNS, [("Design", [row])])]


@pytest.mark.parametrize("blocks", [hardening, many_models, long_names, wide_table])
def test_words_stay_whole_and_on_the_screen(page, blocks):
    page.set_content(as_page(blocks()))
    for width in (320, 360, 414, 600):
        page.set_viewport_size({"width": width, "height": 600})
        assert page.evaluate(SPOILT_WORDS) == []


def test_each_figure_of_a_wide_table_names_its_column(page):
    page.set_viewport_size({"width": 320, "height": 600})
    page.set_content(as_page(wide_table()))
    cells = page.locator("td").all()
    assert [it.get_attribute("data-column") for it in cells] == COLUMNS
    assert cells[0].evaluate("it => getComputedStyle(it, '::before').content") == '"Accuracy"'

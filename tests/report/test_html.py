import re
from dataclasses import replace
from math import inf

import pytest
from bs4 import BeautifulSoup

from stockade.evaluation.gate import GateResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Span
from stockade.report.sections.evasions import excerpt
from stockade.samples.summary import DataSummary
from tests.report.audits import loosened, of_costs, of_mail, report_html, summary

HOSTILE = "<script>x</script><img src=x> $\\frac$ [bold] {{7*7}} \x1b[2J\x9b\u202e\ud800"


def page_of(*results, show_samples=True):
    report = replace(AuditReport.of(results[0]), results=results).showing(show_samples)
    return BeautifulSoup(report_html(report), "html.parser")


def texts(page, selector):
    return [" ".join(element.text.split()) for element in page.select(selector)]


def test_report_runs_and_loads_nothing():
    page = page_of(of_costs([1, 2]))
    assert "default-src 'none'" in page.find("meta", {"http-equiv": True})["content"]
    assert not page.select("script, link, img, iframe, [src], [href]")
    assert not re.search(r'@import|url\((?!#)|href="(?!#)', str(page))
    identifiers = [element["id"] for element in page.select("[id]")]
    assert len(identifiers) == len(set(identifiers))


def test_edits_to_mail_are_marked():
    page = page_of(of_mail(["Buy CHEAP pills, cheap!"], {"disguise": 3}))
    assert texts(page, "h1") == ["All the spam gets through with changes that cost 4."]
    assert texts(page, "blockquote .added") == ["meeting"]
    assert texts(page, "blockquote") in (
        ["Buy CHE4P pills, che4p! meeting"],
        ["Buy CHEAP p1lls, cheap! meeting"],
    )
    assert "Disguising a word throughout a message (cheap to che4p) costs 3." in texts(page, "li")


def test_columns_show_their_changes_levers_and_limits():
    page = page_of(of_costs([1, 2], names=["links", "age"], threat={"direction": "down"}))
    assert texts(page, ".cells tr:not(.heading)") == ["links 1 0", "links 1 0", "age 1 0"]
    assert texts(page, ".levers tr") == ["lower links 100%", "lower age 50.0%"]
    assert texts(page, ".rules td") == ["0 to 1, in steps of 1, only downwards", "1"]


def test_by_default_only_the_changes_are_shown():
    page = page_of(of_mail(["Buy CHEAP stuff"], {"add": 3}), show_samples=False)
    assert (texts(page, "blockquote"), texts(page, ".words")) == ([], ["Disguised cheap"])
    page = page_of(of_costs([1], names=["links"]), show_samples=False)
    assert texts(page, ".cells tr:not(.heading)") == ["links lowered to 0"]


def test_caption_tells_of_the_band_and_of_what_the_plot_leaves_out():
    exact = of_costs([2] * 99 + [30], name="m")
    caption = texts(page_of(exact), "figcaption")[0]
    assert "no band" in caption
    assert "ends at 5 changed columns." in caption
    assert "From there to the budget of 50, m falls from 1.0% to 0%." in caption
    caption = texts(page_of(loosened(exact, lower_bound=[0] * 100)), "figcaption")[0]
    assert "The truth lies in the band" in caption
    assert "m detects at most 1.0% at first, and 0% in the end." in caption


@pytest.mark.parametrize(
    ("costs", "options"),
    [([0], {}), ([1], {"budget": 0}), ([1], {"threat": {"direction": "fixed"}})],
)
def test_report_without_evasions_has_no_empty_sections(costs, options):
    page = page_of(of_costs(costs, **options))
    assert "Samples that get through" not in texts(page, "h2")


def test_models_with_and_without_evasions_share_a_report():
    fixed = of_costs([1], threat={"direction": "fixed"}, name="safe")
    page = page_of(fixed, of_costs([1], name="open"))
    assert texts(page, "details[open]:has(.card) summary bdi") == ["open"]
    assert {"Against safe", "Against open"} <= {*texts(page, "h3")}


@pytest.mark.parametrize("kind", ["mail", "table"])
def test_users_text_is_inert(kind, tmp_path):
    if kind == "mail":
        result = of_mail([f"cheap {HOSTILE}"], name=HOSTILE)
    else:
        # Arrow's strings, which pandas keeps names in, cannot hold a lone surrogate.
        result = of_costs([1], label=HOSTILE[:-1], names=[HOSTILE[:-1]], name=HOSTILE)
    data = DataSummary(2, 1, 1, sources=(HOSTILE,), notes=(HOSTILE,), warnings=(HOSTILE,))
    gated = replace(result, verdicts=(GateResult(HOSTILE, True, True, HOSTILE),))
    report = AuditReport(data, (gated,), [HOSTILE]).showing(True)
    for html in (report_html(report), report_html(report.showing(False)), result._repr_html_()):
        assert not BeautifulSoup(html, "html.parser").select("script, img")
        assert "&lt;script&gt;" in html
    for output in (report_html(report), result._repr_html_(), summary(report), repr(result)):
        assert output.replace("\n", "").isprintable()
    result.to_html(tmp_path / "report.html")
    result.to_json(tmp_path / "result.json")
    assert (tmp_path / "result.json").read_bytes().isascii()


def test_notebook_fragment_leaves_the_page_alone():
    html = loosened(of_costs([1, 2]), [1, inf], [0, 0])._repr_html_()
    assert "<svg" in html
    assert "Unknown" in html
    assert "body {" not in html
    assert not BeautifulSoup(html, "html.parser").select("body, h1, h2, :not(defs) > style")


def test_long_stretches_are_elided():
    pieces = [("kept", "start " + "word " * 500 + "end "), ("disguised", "che4p"), ("kept", "!")]
    start, gap, end, *rest = excerpt(pieces)
    assert start.startswith("start word")
    assert end.endswith("word end ")
    assert (gap, rest) == (Span(" […] ", "muted"), [Span("che4p", "disguised"), "!"])


def test_a_word_disguised_everywhere_does_not_hide_the_added_ones():
    pieces = [("kept", " "), ("disguised", "che4p")] * 500 + [("kept", " "), ("added", "meeting")]
    shown = excerpt(pieces)
    assert len(shown) == 23
    assert shown[-2:] == [Span(" […more disguised words] ", "muted"), Span("meeting", "added")]

import pytest
from bs4 import BeautifulSoup

from stockade.report import sections
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import (
    Bullets,
    Heading,
    Key,
    Notice,
    PageOnly,
    Paragraph,
    Plot,
    Row,
    Span,
    Table,
    Title,
)
from stockade.report.html import as_notebook, as_page
from stockade.report.result_json import audit_json
from stockade.report.terminal import as_text
from tests.report.audits import of_costs, report_html, summary

HOSTILE = '"><script>x</script>{{7*7}}\n\x1b[2J\u202e'


def every_kind(text):
    spans = [text, Span(text, "bold"), Span(text, "aside"), Key(text), Span(text, "name", text)]
    groups = [(spans, [Row(spans, [spans], text)])]
    return [
        Title(text, text),
        Heading(spans, anchor=text),
        Paragraph(spans),
        Paragraph(spans, "quote"),
        Notice(spans),
        Bullets([spans]),
        Table([spans], groups),
        Table([spans], groups, as_list=True),
        Plot(text, [lambda: "<svg></svg>"], title=text, legend=[Key(text)], caption=[spans]),
        PageOnly([PageOnly([Paragraph(spans)])], fold=spans),
    ]


@pytest.mark.parametrize("render", [as_text, as_page, as_notebook])
def test_text_in_any_block_stays_text(render):
    plain, hostile = render(every_kind("x")), render(every_kind(HOSTILE))
    assert hostile.replace("\n", "").isprintable()
    assert hostile.count("\n") == plain.count("\n")
    if render is not as_text:
        found, expected = (BeautifulSoup(it, "html.parser").find_all() for it in (hostile, plain))
        assert [(it.name, *it.attrs) for it in found] == [(it.name, *it.attrs) for it in expected]


def test_a_summary_does_not_pay_for_what_it_leaves_out():
    def dear():
        yield pytest.fail("the page's blocks were made")

    blocks = [Title("Found"), PageOnly(dear())]
    assert as_text([*blocks, Plot("A curve", [pytest.fail])]) == "Found"
    assert BeautifulSoup(as_notebook(blocks), "html.parser").text.split() == ["Found"]


def test_the_terminal_aligns_tables_and_ends_with_notices():
    rows = [
        Row("Detected", ["9%", ("80%", Span("of 5", "aside"))]),
        Row("AUC", ["1", "1"], page_only=True),
    ]
    table = Table([Key("svm"), Key("lr")], [("Clean", rows)])
    text = as_text([Title("Found"), Notice("Gate failed.", "failed"), Heading("Figures"), table])
    assert text.splitlines() == [
        "Found",
        "",
        "== Figures",
        "",
        "             svm           lr",
        "Clean",
        "  Detected    9%   80% (of 5)",
        "",
        "Gate FAILED.",
    ]


def test_a_wide_table_is_split_and_loses_no_column():
    cells = [f"{at}".rjust(30, "-") for at in range(7)]
    lines = as_text([Table(list("abcdefg"), [("", [Row("row", cells)])])]).splitlines()
    assert max(map(len, lines)) <= 100
    assert [it for line in lines if line.startswith("row") for it in line.split()[1:]] == cells


def test_a_new_section_takes_one_function_and_one_line(request):
    def blocks(report):
        yield Heading("Tricks")
        yield Paragraph(f"Padding beats {report.results[0].name}.")

    sections.SECTIONS.append(sections.Section(blocks, lambda _: {"tricks": ["padding"]}))
    request.addfinalizer(sections.SECTIONS.pop)
    result = of_costs([1], name="lr")
    report = AuditReport.of(result)
    for output in (summary(report), report_html(report), repr(result), result._repr_html_()):
        assert "Padding beats lr." in output
    assert '"tricks"' in audit_json(report)

from math import inf

import pytest

from stockade.report.formatting import cost_at_most, percent
from stockade.report.headline.audit import audit_headline
from tests.report.audits import loosened, of_costs, of_mail


@pytest.mark.parametrize(
    ("costs", "options", "sentence"),
    [
        ([1, 3, 4, 5], {}, "Half the spam gets through with 3 changed columns."),
        ([1, 1, 1, 5], {}, "Most of the spam gets through with 1 changed column."),
        ([2, 2], {"label": "1"}, "All the malicious samples get through with 2 changed columns."),
        ([0, 0, 4, 5], {}, "Half the spam gets through unchanged."),
        (
            [1, 4, 5],
            {"budget": 2},
            "1 of 3 spam samples gets through with up to 2 changed columns.",
        ),
        ([4, 5], {"budget": 2.5}, "0 of 2 spam samples get through with up to 2 changed columns."),
        (
            [3, 5],
            {"threat": {"cost": 0.1}},
            "Half the spam gets through with changes that cost 0.3.",
        ),
        (
            [3, 5],
            {"threat": {"norm": "l1"}},
            "Half the spam gets through with changes that cost 3.",
        ),
        (
            [3, 5],
            {"threat": {"norm": "l2"}},
            "Half the spam gets through with changes that cost 1.74.",
        ),
    ],
)
def test_sentence(costs, options, sentence):
    assert audit_headline([of_costs(costs, **options)]).sentence == sentence


def test_words_are_counted_only_where_each_costs_one():
    def sentence(**prices):
        return audit_headline([of_mail(["cheap pills"], prices)]).sentence

    assert sentence() == "All the spam gets through with 2 changed words."
    assert sentence(add=False) == "All the spam gets through with 2 changed words."
    assert sentence(disguise=3) == "All the spam gets through with changes that cost 4."


def test_exactness_is_claimed_only_with_a_proof():
    exact = of_costs([1, 3, 4, 5])
    assert audit_headline([exact]).basis == "That is exact: no cheaper attack gets half through."
    # The median sample's own bound is tight, but a dearer one might turn out cheap.
    found = audit_headline([loosened(exact, lower_bound=[1, 3, 4, 2])])
    assert found.sentence == "Half the spam gets through with 3 changed columns or fewer."
    assert "upper bound" in found.basis


def test_a_failed_search_is_not_called_safety():
    found = audit_headline([loosened(of_costs([1, 4, 5]), [inf] * 3, [0] * 3)])
    assert found.sentence.startswith("The outcome is unknown for 3 of 3 spam samples")
    assert "does not show that a model is safe" in found.basis


def test_unknown_samples_make_a_count_a_minimum():
    result = loosened(of_costs([1, 4, 5], budget=2), [1, inf, inf], [1, 0, 5])
    assert audit_headline([result]).sentence == (
        "At least 1 of 3 spam samples gets through with up to 2 changed columns, and 1 more might."
    )


def test_safety_says_when_it_rests_on_inferred_limits():
    result = of_costs([4, 5], threat={"low": None}, budget=2)
    assert audit_headline([result]).basis == (
        "2 samples are proven safe against up to 2 changed columns, "
        "within limits inferred from the data."
    )


def test_the_weakest_model_leads():
    found = audit_headline([of_costs([3, 9], name="strong"), of_costs([2, 9], name="weak")])
    assert found.sentence == "Against weak, half the spam gets through with 2 changed columns."
    assert found.others == ("Against strong, half the spam gets through with 3 changed columns.",)


def test_rounding_never_flatters():
    shares = (0, 1e-5, 0.5, 0.99999, 1)
    assert [percent(share) for share in shares] == ["0%", "<0.1%", "50.0%", ">99.9%", "100%"]
    assert [cost_at_most(cost) for cost in (0.1 * 3, 1.231, 1234.2)] == ["0.3", "1.24", "1,235"]

import io
from math import inf

import matplotlib
import pytest
from matplotlib.figure import Figure

from stockade.report.plots.security_curves import shown_up_to
from tests.report.audits import curves_svg, loosened, of_costs


def test_whole_budgets_are_steps_with_a_band():
    ax = loosened(of_costs([1, 3], budget=3), lower_bound=[1, 2]).plot(Figure().subplots())
    found, certified = ax.lines
    assert found.get_ydata().tolist() == [1, 0.5, 0.5, 0]
    assert certified.get_ydata().tolist() == [1, 0.5, 0, 0]
    assert found.get_drawstyle() == "steps-post"
    band = ax.collections[0].get_paths()[0]
    assert band.contains_points([(2.5, 0.25), (1.5, 0.25)]).tolist() == [True, False]


def test_small_costs_are_drawn_finely():
    ax = of_costs([1, 3], threat={"cost": 0.01}).plot(Figure().subplots())
    costs, found = ax.lines[0].get_data()
    assert ax.get_xlim()[1] < 0.04
    assert set(found[(costs > 0.011) & (costs < 0.029)]) == {0.5}
    assert "examined up to 50" in ax.get_xlabel()


@pytest.mark.parametrize(("costs", "end"), [([1, 2], 5), ([4, 10], 12), ([4, 45], 50), ([0], 50)])
def test_zoom(costs, end):
    assert shown_up_to([of_costs(costs)]) == end


def test_unknown_samples_are_shown_for_the_whole_budget():
    assert shown_up_to([loosened(of_costs([1, 2]), [1, inf], [0, 0])]) == 50


def test_results_add_up_on_the_same_axes_with_plain_labels():
    ax = of_costs([10], name=r"$\nonsense$").plot(Figure().subplots())
    of_costs([1], name="_second").plot(ax)
    ax.figure.savefig(io.BytesIO())
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels[::2] == [r"$\nonsense$, found", "second, found"]
    assert ax.lines[0].get_color() != ax.lines[2].get_color()
    assert ax.get_xlim() == (0, 12)


def test_plot_makes_a_pyplot_figure():
    matplotlib.use("agg")
    from matplotlib import pyplot

    assert of_costs([1]).plot().figure is pyplot.gcf()
    pyplot.close()


def test_files_ignore_the_users_style():
    results = [of_costs([1])]
    plain = curves_svg(results)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert curves_svg(results) == plain

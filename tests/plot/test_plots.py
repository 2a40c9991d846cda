"""What is drawn, checked against the model's geometry."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from widemargin import SVC, SVCCV, SVR, SVRCV, OneClassSVM, explain, plot

pytestmark = pytest.mark.filterwarnings("error")

MOONS = make_moons(80, noise=0.25, random_state=0)
WIDE = make_blobs(90, 15, centers=3, cluster_std=12, random_state=0)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.add_subplot()
    figure.savefig(io.BytesIO(), format="svg")  # whatever a test drew must also render


def drawn(ax, name):
    return [artist for artist in ax.get_children() if artist.get_gid() == name]


def vertices(ax, name):
    return np.concatenate([segment for lines in drawn(ax, name) for segment in lines.get_segments()])


def slack_segments(ax):
    return np.array(drawn(ax, "slack")[0].get_segments())


def centres(ax, name):
    return [path.vertices[:4].mean(axis=0).tolist() for path in drawn(ax, name)[0].get_paths()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_curves_and_marks_are_where_the_model_puts_them(ax):
    X, y = MOONS[0] * [1, 500] + 1000, MOONS[1]
    model = make_pipeline(StandardScaler(), SVC(C=3)).fit(X, y)
    assert plot.boundary(model, X, y, ax=ax) is ax
    assert_allclose(model.decision_function(vertices(ax, "boundary")), 0, atol=0.01)
    assert_allclose(np.abs(model.decision_function(vertices(ax, "margin"))), 1, atol=0.01)
    roles = explain(model, X, y).role
    assert len(set(roles)) == 4
    for role in set(roles):
        assert sorted(drawn(ax, role)[0].get_offsets().tolist()) == sorted(X[roles == role].tolist())


def test_linear_slack_segments_have_their_true_length(ax):
    report = explain(SVC(kernel="linear").fit(*MOONS), *MOONS)
    segments = slack_segments(plot.boundary(report, ax=ax))
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    assert_allclose(np.sort(lengths), np.sort(report.slack[report.slack > 0]) * report.margin, atol=2e-3)
    assert ax.get_aspect() == 1


def test_three_classes_in_the_plane(ax):
    X, y = make_blobs(60, centers=3, random_state=0)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    plot.boundary(model, X, y, ax=ax)
    nearest = np.abs(model.decision_function(vertices(ax, "boundary"))).min(axis=1)
    assert len(drawn(ax, "margin")) == 3
    assert nearest.max() < 0.03


def test_one_class(ax):
    model = OneClassSVM(nu=0.2).fit(MOONS[0])
    plot.boundary(model, MOONS[0], ax=ax)
    assert_allclose(model.decision_function(slack_segments(ax)[:, 1]), 0, atol=0.01)
    assert "outlier" in legend(ax)


def test_limits_that_were_set_are_kept(ax):
    ax.set(xlim=(-9, 9), ylim=(-8, 8))
    plot.boundary(SVC(kernel="linear").fit(*MOONS), *MOONS, ax=ax)
    assert ax.get_xlim() == (-9, 9)
    assert np.ptp(vertices(ax, "boundary")[:, 0]) > 18


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        ("rbf", WIDE[0]),
        ("rbf", sp.csr_array(WIDE[0])),
        ("precomputed", np.inner(*[WIDE[0]] * 2) / 1e4),
        ("rbf", WIDE[0][:, :1]),
    ],
    ids=["dense", "sparse", "precomputed", "one column"],
)
def test_wide_data_is_drawn_at_its_true_distance(ax, kernel, X):
    report = explain(SVC(kernel=kernel, C=0.5).fit(X, WIDE[1]), X, WIDE[1])
    plot.boundary(report, ax=ax, pair=(0, 2))
    pair = report.pair(0, 2)
    across = np.concatenate([drawn(ax, role)[0].get_offsets()[:, 0] for role in set(pair.role)])
    assert_allclose(np.sort(across), np.sort(pair.distance))
    assert_allclose([line.get_xdata()[0] for line in drawn(ax, "margin")], [-pair.margin, pair.margin])
    assert "distance" in ax.get_xlabel()


def test_the_hardest_pair_is_the_default(ax):
    X, y = make_blobs(90, centers=[[0, 0, 30], [0, 0, 0], [1, 0, 0]], random_state=0)
    plot.boundary(SVC().fit(X, y), X, y, ax=ax)
    assert sorted(legend(ax)[:2]) == ["1", "2"]
    assert "hardest of 3 pairs" in ax.get_title("left")


@pytest.mark.parametrize(
    ("model", "X", "label"),
    [
        (make_pipeline(PCA(2), SVC()), WIDE[0], "as the SVM sees it"),
        (make_pipeline(OneHotEncoder(), SVC()), np.sign(WIDE[0][:, :2]), "distance"),
        (make_pipeline(OneHotEncoder(), SVC()), pd.DataFrame(np.where(WIDE[0][:, :2] > 0, "u", "v")), "distance"),
        (SVC(kernel="sigmoid"), WIDE[0], "decision value"),
        (SVC(), np.ones((90, 3)), "decision value"),
        (SVC(), np.ones((90, 2)), "x₁"),
    ],
)
def test_the_axis_says_what_it_shows(ax, model, X, label):
    assert label in plot.boundary(model.fit(X, WIDE[1]), X, WIDE[1], ax=ax).get_xlabel()


def test_a_sample_is_declared(ax):
    report = explain(SVC().fit(*MOONS), *MOONS)
    plot.boundary(report, ax=ax, max_points=30, slack=False, legend=False)
    assert sum(len(marks.get_offsets()) for role in set(report.role) for marks in drawn(ax, role)) == 30
    assert "30 of 80 rows" in ax.get_title("left")
    assert not drawn(ax, "slack")
    assert ax.get_legend() is None


@pytest.mark.parametrize("width", [1, 2])
def test_the_tube_is_in_the_units_of_y(ax, width):
    X, y = MOONS[0][:, :width], 100 * MOONS[0][:, 1] + 50 * MOONS[1]
    model = TransformedTargetRegressor(SVR(epsilon=0.2), transformer=StandardScaler()).fit(X, y)
    plot.tube(model, X, y, ax=ax, target_name="$price$")
    along, middle = drawn(ax, "prediction")[0].get_data()
    assert_allclose(middle, model.predict(along[:, None]) if width == 1 else along)
    assert_allclose(drawn(ax, "margin")[1].get_ydata() - middle, 0.2 * y.std())
    lengths = np.abs(np.diff(slack_segments(ax)[:, :, 1])).ravel()
    missed = np.abs(y - model.predict(X)) - 0.2 * y.std()
    assert_allclose(np.sort(lengths), np.sort(missed)[-len(lengths) :])
    assert not ax.yaxis.label.get_parse_math()


@pytest.mark.parametrize("model", [SVC(C=0.5), SVR(), SVR(epsilon=0), OneClassSVM()])
def test_the_histogram_counts_every_row_once(ax, model):
    report = explain(model.fit(*WIDE), *WIDE)
    plot.histogram(report, ax=ax)
    assert {bars.get_label(): bars.datavalues.sum() for bars in ax.containers} == dict(
        pd.Series(report.role).value_counts()
    )


def test_histogram_bars_do_not_straddle_the_boundary_or_margin(ax):
    plot.histogram(SVC().fit(*MOONS), *MOONS, ax=ax)
    spans = {
        "misclassified": (-9, 0),
        "inside the margin": (0, 1),
        "on the margin": (1, 1.3),
        "beyond the margin": (1, 9),
    }
    for bars in ax.containers:
        low, high = spans[bars.get_label()]
        assert all(low - 1e-9 <= b.get_x() <= high - b.get_width() + 1e-9 for b in bars if b.get_height())


def test_the_heat_map_shows_the_scores_and_the_choice(ax):
    grid = {"svc__C": [0.25, 1, 4], "svc__gamma": [0.5, 8], "svc__shrinking": [True, False]}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=2).fit(*MOONS)
    plot.search(search, ax=ax)
    assert_allclose(
        drawn(ax, "tried")[0].get_array(), search.cv_results_["mean_test_score"].reshape(3, 2, 2).max(2).T.flat
    )
    best = np.log2([search.best_params_["svc__C"], search.best_params_["svc__gamma"]])
    assert_allclose(centres(ax, "best"), [best])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "gamma")


@pytest.mark.parametrize("search", [SVCCV(cv=2), SVRCV(cv=2)])
def test_a_coarse_to_fine_search_shows_only_what_it_tried(ax, search):
    model = make_pipeline(StandardScaler(), search).fit(*MOONS)
    plot.search(explain(model, *MOONS), ax=ax)
    tried = np.log2([search.cv_results_["param_C"], search.cv_results_["param_gamma"]]).T
    assert_allclose(sorted(centres(ax, "tried")), np.unique(tried, axis=0))
    assert_allclose(centres(ax, "best"), np.log2([[search.C_, search.gamma_]]))


@pytest.mark.parametrize(("refit", "shown"), [("f1", "f1"), (False, "roc_auc"), (lambda results: 0, "roc_auc")])
def test_a_search_with_several_scores(ax, refit, shown):
    search = GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, scoring=["roc_auc", "f1"], refit=refit, cv=2).fit(*MOONS)
    assert_allclose(plot.search(search, ax=ax).lines[0].get_ydata(), search.cv_results_[f"mean_test_{shown}"])
    if refit:
        assert "SVC" in repr(explain(search, *MOONS))


def test_one_parameter_gives_a_curve(ax):
    search = GridSearchCV(SVR(), {"epsilon": [0, 0.1, 0.4]}, cv=2).fit(*MOONS)
    assert_allclose(plot.search(search, ax=ax).lines[0].get_ydata(), search.cv_results_["mean_test_score"])


def test_labels_are_never_formulas(ax):
    X = pd.DataFrame(MOONS[0], columns=[r"$\bad{$", "cost in $ or $"])
    y = np.array(["$x$", "_hidden"])[MOONS[1]]
    plot.boundary(SVC().fit(X, y), X, y, ax=ax)
    assert legend(ax)[:2] == ["$x$", "_hidden"]
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(X.columns)
    assert not any(text.get_parse_math() for text in [*ax.get_legend().get_texts(), ax.xaxis.label, ax.yaxis.label])


def test_without_axes_each_plot_gets_a_figure():
    pyplot.switch_backend("agg")
    report = explain(SVC().fit(*MOONS), *MOONS)
    assert plot.boundary(report).figure is not plot.histogram(report).figure
    pyplot.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.boundary(SVR().fit(*MOONS), *MOONS), "plot.tube"),
        (lambda: plot.tube(SVC().fit(*MOONS), *MOONS), "plot.boundary"),
        (lambda: plot.boundary(SVC().fit(*MOONS)), "Pass the rows"),
        (lambda: plot.boundary(SVC().fit(*MOONS), *MOONS, feature_names=["a"]), "feature_names has 1"),
        (lambda: plot.search(SVC().fit(*MOONS)), "no search"),
        (lambda: plot.search(GridSearchCV(SVC(), {"degree": [2]}, cv=2).fit(*MOONS)), "varied none"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

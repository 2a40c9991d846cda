import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from widemargin import SVC, SVCCV, SVR, NuSVC, explain

MOONS = make_moons(100, noise=0.2, random_state=0)


def advice(model, X, y):
    return " ".join(explain(model.fit(X, y), X, y).advice)


def test_unscaled_columns_are_named():
    assert "column 'worst area'" in advice(SVC(), *load_breast_cancer(return_X_y=True, as_frame=True))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_scaled_columns_pass(scaler):
    assert advice(make_pipeline(scaler, SVC()), *load_breast_cancer(return_X_y=True)) == ""


def test_pixels_and_rare_categories_are_not_called_unscaled():
    X, y = load_digits(n_class=2, return_X_y=True)
    assert advice(SVC(), X, y) == ""
    skewed = StandardScaler().fit_transform(X[:, [20]] ** 2 + 5000 * (np.arange(len(X)) == 0)[:, None])
    assert "scale" not in advice(SVC(), np.column_stack([skewed, np.eye(len(X), 30)]), y)


def test_an_unscaled_target():
    X, y = load_diabetes(return_X_y=True)
    assert "too flat" in advice(SVR(), X, y)
    assert "wider than the spread" in advice(SVR(), X, y / 1e4)
    assert advice(TransformedTargetRegressor(SVR(epsilon=0.3), transformer=StandardScaler()), X, y) == ""


def test_nearly_all_rows_are_support_vectors():
    assert "lower gamma" in advice(SVC(gamma=1000, C=10), *MOONS)
    assert "tune C" in advice(SVC(C=0.001), *MOONS)
    assert "Nearly all" not in advice(NuSVC(nu=0.95), *MOONS)


def test_other_weights_where_one_pair_of_classes_has_no_margin():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 2)), np.repeat([0, 1, 2], 40)
    X[y == 2] += 3
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = NuSVC(kernel="linear", nu=0.3).fit(X, y, rng.uniform(0.3, 3, 120))
    assert "sample_weight are those given to fit" in " ".join(explain(model, X, y).advice)


def test_a_class_that_is_never_predicted():
    assert "labelled 'True'" in advice(SVC(C=0.01), MOONS[0], np.arange(100) < 6)


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        ({"gamma": [1e-3, 0.1, 1]}, "The best gamma (1) is the largest"),
        ({"gamma": [1, 1e3, 1e4]}, "The best gamma (1) is the smallest"),
        ({"gamma": [1e-3, 1, 1e4]}, ""),
        ({"gamma": ["scale"], "C": [1e-6, 1e-5, 1e-4]}, ""),  # a tie
    ],
)
def test_the_edge_of_the_grid(grid, expected):
    model = GridSearchCV(SVC(), grid, cv=2).fit(*MOONS)
    found = [sentence.split(" that")[0] for sentence in explain(model, *MOONS).advice if "grid" in sentence]
    assert found == ([expected] if expected else [])


def test_only_a_grid_that_the_user_gave_can_be_extended():
    found = advice(SVCCV(gammas=[1e-7, 1e-4, 1], cv=2), *MOONS)
    assert "The best gamma (1) is the largest" in found
    assert "best C" not in found

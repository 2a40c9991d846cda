"""Sorting columns into kinds, encoding them, and scaling."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix, issparse

from widemargin.files import preparation
from widemargin.files.columns import CategoryColumn, IgnoredColumn, NumericColumn, classify_column
from widemargin.files.preparation import Gaps, SparseEncoding, learn_encoding
from widemargin.files.scaling import Scaling
from widemargin.files.table import TEXT, Table, from_sparse
from widemargin.files.target import class_labels, learn_target, read_answers, task_for


def table_of(**columns):
    cells = [pa.array([str(cell) for cell in column], TEXT) for column in columns.values()]
    return Table("data", list(columns), cells, np.arange(len(cells[0])) + 2, "line")


def kind_of(name, cells, kind=None):
    return classify_column(table_of(**{name: cells}), 0, kind, [])


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", [1, "NA", 2.5], NumericColumn("x")),
        ("x", ["b", "a", "b", ""], CategoryColumn("x", ["b", "a"])),
        ("x", ["Male", "Male", "male.", " MALE", "female"], CategoryColumn("x", ["Male", "female"])),
        ("x", ["AA", "Aa", "aa"] * 3, CategoryColumn("x", ["AA", "Aa", "aa"])),
        ("x", ["M"] * 20 + ["m", "F"], CategoryColumn("x", ["M", "F"])),
        ("x", ["None", "-", "None"], CategoryColumn("x", ["None", "-"])),
        ("x", [2, 3, 4, "5more"] * 2, CategoryColumn("x", ["2", "3", "4", "5more"])),
        ("x", [1, 2, ">2"] * 2, CategoryColumn("x", ["1", "2", ">2"])),
        ("x", ["<30", "<30", ">30"], CategoryColumn("x", ["<30", ">30"])),
        ("x", [1, "", 1, ""], CategoryColumn("x", ["1"])),
        ("x", [7, 7.0], IgnoredColumn("x", "constant")),
        ("x", ["", "NA"], IgnoredColumn("x", "empty")),
        ("x", [f"name {i:02}" for i in range(30)], IgnoredColumn("x", "30 different texts, such as 'name 00'")),
        ("PassengerId", range(30), IgnoredColumn("PassengerId", "identifier")),
        ("column 1", range(30), IgnoredColumn("column 1", "identifier")),
        ("acid", range(30), NumericColumn("acid")),
        ("year", range(1990, 2020), NumericColumn("year")),
    ],
)
def test_columns_are_sorted_into_kinds(name, cells, expected):
    assert kind_of(name, cells) == expected


def test_a_kind_can_be_forced():
    assert kind_of("id", range(30), "numeric") == NumericColumn("id")
    assert kind_of("x", [1, 2, 2.0], "categorical") == CategoryColumn("x", ["2", "1"])


@pytest.mark.parametrize("bad", ["about 7", "inf", "1e999"])
def test_one_bad_cell_does_not_turn_numbers_into_categories(bad):
    with pytest.raises(ValueError, match=f"line 4, column 'x': '{bad}'"):
        kind_of("x", [1, 2, bad, 1, 2])


@pytest.mark.parametrize(
    "cells",
    [
        [f"(${n:,}.00)" if n % 300 else f"${n:,}.00" for n in range(1200, 9000, 100)],
        [f"(${n:,}.00)" if n % 300 == 100 else f"${n:,}.00" for n in range(1200, 9000, 100)],
        ["<0.35"] * 70 + [n / 8 for n in range(3, 33)],
    ],
)
def test_many_bracketed_or_bounded_amounts_are_refused_like_one(cells):
    with pytest.raises(ValueError, match=r"column 'x': '[(<].*is not a number"):
        kind_of("x", cells)


@pytest.mark.parametrize(("first", "is_ignored"), [(0, True), (1, True), (1990, False)])
def test_a_row_counter_is_ignored_under_any_name(first, is_ignored):
    table = table_of(x=range(first, first + 30), z=[0] * 30, y=[0] * 30)
    assert isinstance(classify_column(table, 0, None, []), IgnoredColumn) == is_ignored


def test_na_among_codes_may_be_a_class():
    with pytest.raises(ValueError, match=r"line 3, column 'y': 'NA'.*may be a gap, or a class"):
        learn_target(table_of(y=["EU", "NA", "AS"] * 2), 0, None, [])
    assert learn_target(table_of(y=["EU", "", "AS"]), 0, None, []).values == ["AS", "EU"]
    assert learn_target(table_of(y=["YES", "NA", "NO"]), 0, None, []).values == ["NO", "YES"]


def test_columns_are_matched_by_name_and_new_categories_play_no_part():
    encoding, _ = learn_encoding(table_of(body_mass=[1, 2, 3], site=["a", "b", "a"]), None, {}, [])
    gaps = Gaps()
    X = encoding.encode(table_of(**{"other": [0, 0, 0], "SITE": ["B", "c", "NA"], "Body Mass": [5, "", 7]}), gaps)
    np.testing.assert_array_equal(X, [[5, 0, 1], [np.nan, 0, 0], [7, 0, 0]])
    assert (+gaps.missing, +gaps.unseen) == ({"body_mass": 1, "site": 1}, {"site": 1})


def test_a_column_does_not_stand_in_for_its_namesake():
    encoding, _ = learn_encoding(table_of(x=[1, 2], X=[3, 4]), None, {}, [])
    with pytest.raises(ValueError, match="lacks 'X'"):
        encoding.encode(table_of(x=[1, 2]), Gaps())


def test_too_large_a_matrix_is_refused(monkeypatch):
    monkeypatch.setattr(preparation, "MAX_CELLS", 5)
    table = table_of(x=["a", "b", "a"])
    with pytest.raises(ValueError, match="3 rows of 2 features; the limit is 5"):
        learn_encoding(table, None, {}, [])[0].encode(table, Gaps())


def test_sparse_indices_cost_nothing_for_being_large():
    far = 2**31 - 2
    encoding = SparseEncoding.learn(csr_matrix(([1.0, 2.0], [3, far], [0, 1, 2])))
    gaps = Gaps()
    X = encoding.encode(from_sparse("data", csr_matrix(([5.0, 6, 7], [1, 3, far], [0, 2, 3])), np.zeros(2)), gaps)
    assert X.tolist() == [[6, 0], [0, 7]]
    assert gaps.unseen.total() == 1


def test_scaling_fills_standardises_and_leaves_flags_as_flags():
    X = np.array([[1, 5, 9, 1e200], [2, 5, 9, 2e200], [np.nan, 7, 9, 3e200], [6, 5, 9, 2e200]])
    scaled = Scaling.learn(X).apply(X)
    np.testing.assert_allclose(scaled[:, 0], (np.array([1, 2, 2, 6]) - 3) / np.std([1, 2, 6]))
    np.testing.assert_allclose(scaled[:, 1:], [[0, 0, -(2**0.5)], [0, 0, 0], [1, 0, 2**0.5], [0, 0, 0]], atol=1e-15)
    assert np.isnan(X[2, 0])


def test_sparse_data_stays_sparse_and_a_rare_column_is_not_blown_up():
    X = csr_matrix([[0.0, -4, 0.001]] + [[2, 1, 0]] * 10)
    scaled = Scaling.learn(X).apply(X)
    assert issparse(scaled)
    assert scaled[:2].toarray().tolist() == [[0, -1, 0.0005], [1, 0.25, 0]]


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a", "b", "a"], "classification"),
        ([0.5, 1.5, 0.5], "classification"),
        ([3, 4, 5] * 3, "classification"),
        (list(range(1, 27)) * 8, "classification"),
        ([0.5, 1.5, 2.5] * 3, "regression"),
        ([10, 25, 31, 47], "regression"),
        (np.random.default_rng(0).poisson(8, 1000), "regression"),
    ],
)
def test_the_targets_values_set_the_task(cells, task):
    assert task_for(learn_target(table_of(y=cells), 0, None, [])) == task


def test_spellings_of_a_numbered_class_are_one_class():
    table = table_of(y=["+1", "1.0", "-1", "-", "1", "NA"])
    answers = read_answers(learn_target(table, 0, None, []), table, 0)
    assert answers.values[answers.is_given].tolist() == [1, 1, -1, 1]
    assert class_labels(CategoryColumn("y", ["007", "12"])).tolist() == ["007", "12"]


def test_an_identifier_is_no_target():
    with pytest.raises(ValueError, match="50 different values in 50 rows"):
        learn_target(table_of(y=[f"n{i}" for i in range(50)]), 0, None, [])

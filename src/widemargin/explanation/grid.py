"""The points that a search tried, as a table."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

PARAMETERS = ("C", "nu", "gamma", "epsilon")


def search_table(search: Any) -> pd.DataFrame:
    """A row for each point tried: the numeric SVM parameters that varied, and `score`.

    Of several scores, that is the one that `refit` names, or else the first.
    """
    results = search.cv_results_
    first = next(key for key in results if key.startswith("mean_test_"))
    scores = results.get(f"mean_test_{getattr(search, 'refit', None)}", results[first])
    table = pd.DataFrame(index=range(len(scores)))
    for name in PARAMETERS:
        for key in results:
            if key.startswith("param_") and key.removeprefix("param_").split("__")[-1] == name:
                values = pd.Series([v if isinstance(v, Real) else np.nan for v in results[key]], dtype=float)
                if values.nunique() > 1:
                    table[name] = values
    table["score"] = np.asarray(scores, dtype=float)
    return table


def best_point(search: Any, table: pd.DataFrame) -> pd.Series:
    """The point that the search chose."""
    return table.loc[search.best_index_ if hasattr(search, "best_index_") else table["score"].idxmax()]

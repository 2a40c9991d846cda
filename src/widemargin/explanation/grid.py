"""The points that a search tried, as a table."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

PARAMETERS = ("C", "nu", "gamma", "epsilon")


def search_table(search: Any) -> pd.DataFrame:
    """A row for each point tried: the numeric SVM parameters that varied, and `score`."""
    results = search.cv_results_
    metric = search.refit if isinstance(getattr(search, "refit", None), str) else "score"
    table = pd.DataFrame(index=range(len(results[f"mean_test_{metric}"])))
    for name in PARAMETERS:
        for key in results:
            if key.startswith("param_") and key.removeprefix("param_").split("__")[-1] == name:
                values = pd.Series([v if isinstance(v, Real) else np.nan for v in results[key]], dtype=float)
                if values.nunique() > 1:
                    table[name] = values
    table["score"] = np.asarray(results[f"mean_test_{metric}"], dtype=float)
    return table


def best_point(search: Any, table: pd.DataFrame) -> pd.Series:
    """The point that the search chose."""
    return table.loc[search.best_index_ if hasattr(search, "best_index_") else table["score"].idxmax()]

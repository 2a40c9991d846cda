"""What `widemargin train` saves: an estimator together with the preparation of its data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, issparse

from widemargin.files.columns import NumericColumn
from widemargin.files.preparation import Encoding, Gaps, SparseEncoding
from widemargin.files.scaling import Scaling
from widemargin.files.table import Table, from_arrow, from_sparse
from widemargin.files.target import Target, task_for


@dataclass(repr=False, eq=False)
class PreparedModel:
    """A model that takes data as its training file held it: named columns, text, gaps and any units.

    The methods take a pandas data frame, an array of the training file's columns, or, if that file was
    LIBSVM text, a matrix whose column 0 holds index 1, or index 0 if the file had that index.
    """

    estimator: Any
    encoding: Encoding
    scaling: Scaling
    target: Target | None
    target_centre: float = 0.0
    target_spread: float = 1.0

    def __repr__(self) -> str:
        return f"PreparedModel({self.estimator!r}, target={self.target_name!r})"

    @property
    def target_name(self) -> str | None:
        return self.target.name if self.target else None

    @property
    def task(self) -> str:
        return task_for(self.target)

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator.classes_

    def transform(self, data: Any) -> Any:
        """The filled, encoded and scaled features that `estimator` takes."""
        table = self.encoding.named(self._as_table(data), self.target_name)
        return self.scaling.apply(self.encoding.encode(table, Gaps()))

    def predict(self, data: Any) -> np.ndarray:
        """Classes, values in the target's own units, or +1 for a normal row and -1 for an outlier."""
        return self.predict_transformed(self.transform(data))

    def predict_proba(self, data: Any) -> np.ndarray:
        return self.estimator.predict_proba(self.transform(data))

    def decision_function(self, data: Any) -> np.ndarray:
        return self.estimator.decision_function(self.transform(data))

    def predict_transformed(self, X: Any) -> np.ndarray:
        predicted = self.estimator.predict(X)
        if isinstance(self.target, NumericColumn):
            return predicted * self.target_spread + self.target_centre
        return predicted

    def _as_table(self, data: Any) -> Table:
        if isinstance(self.encoding, SparseEncoding):
            X, first = csr_matrix(data, dtype=float), self.encoding.first_index
            by_index = csr_matrix((X.data, X.indices + first, X.indptr), shape=(X.shape[0], X.shape[1] + first))
            return from_sparse("the data", by_index, np.zeros(X.shape[0]))
        import pandas as pd

        frame = pd.DataFrame(data.toarray() if issparse(data) else data)
        columns = [
            pa.array(cells if pd.api.types.is_numeric_dtype(cells) else cells.astype("string"), from_pandas=True)
            for _, cells in frame.items()
        ]
        columns = [cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells for cells in columns]
        table = from_arrow("the data", pa.record_batch(columns, names=[str(name) for name in frame.columns]))
        return replace(table, has_header=not isinstance(frame.columns, pd.RangeIndex))

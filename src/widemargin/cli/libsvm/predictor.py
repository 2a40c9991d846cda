"""A model file, ready to be applied to rows."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack

from widemargin.cli.libsvm.examples import kernel_columns
from widemargin.files.libsvm_data import keep_columns, row_lengths
from widemargin.files.libsvm_layout import from_file, sign_for
from widemargin.files.libsvm_model_file import REGRESSORS, ModelFile
from widemargin.kernels.storage import dense_if_full
from widemargin.probability import Sigmoids, class_probabilities
from widemargin.runtime.threads import thread_count


class Predictor:
    """Its methods take rows as `features` returns them."""

    def __init__(self, file: ModelFile) -> None:
        self.file, self.threads = file, thread_count()
        self.indices = np.unique(file.vectors.indices)
        vectors = None if file.kernel_type == "precomputed" else dense_if_full(self.features(file.vectors))
        self.model = from_file(file, vectors, np.arange(file.vectors.shape[0]))

    def features(self, X: csr_matrix, first_row: int = 1) -> Any:
        """Rows of a data file, in the model's columns."""
        if self.file.kernel_type == "precomputed":
            return kernel_columns(X, self.file.serials, first_row)
        # A feature that no support vector has adds only to a row's distance from them all, so one column will do.
        unseen = np.where(np.isin(X.indices, self.indices), 0.0, X.data)
        lengths = row_lengths(csr_matrix((unseen, X.indices, X.indptr), shape=X.shape))
        return hstack([keep_columns(X, self.indices), csr_matrix(lengths[:, None])], format="csr")

    def decision_values(self, features: Any) -> np.ndarray:
        """A column for each machine, signed as in the file."""
        if len(self.file.label) == 1:
            return np.empty((features.shape[0], 0))
        return sign_for(self.file.label) * self.model.decision_values(features, self.threads)

    def predict(self, features: Any) -> np.ndarray:
        if len(self.file.label) == 1:
            return self.file.label.repeat(features.shape[0])
        if len(self.file.label):
            return self.file.label[self.model.classify(features, self.threads)]
        values = self.decision_values(features)[:, 0]
        return values if self.file.svm_type in REGRESSORS else np.where(values > 0, 1, -1)

    def predict_with_probabilities(self, features: Any) -> tuple[np.ndarray, np.ndarray]:
        """The most probable class and each class's probability; for one class, the side and P(normal), P(outlier)."""
        if self.file.svm_type == "one_class":
            values, marks = self.decision_values(features)[:, 0], self.file.prob_density_marks
            normal = np.clip(marks.searchsorted(values, side="right") / len(marks), 0.001, 0.999)
            return np.where(values > 0, 1, -1), np.column_stack([normal, 1 - normal])
        if len(self.file.label) == 1:
            return self.predict(features), np.ones((features.shape[0], 1))
        sigmoids = Sigmoids(self.file.probA, self.file.probB)
        chances = self.model.decision_values(features, self.threads, lambda f: class_probabilities(f, sigmoids))
        return self.file.label[chances.argmax(axis=1)], chances

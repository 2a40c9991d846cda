"""The cross-validated rates that svm-grid compares."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import GridSearchCV

from widemargin.cli.libsvm.examples import Examples
from widemargin.cli.libsvm.fitting import ordered_classes, solver_input
from widemargin.cli.libsvm.options import Options
from widemargin.cli.libsvm.scores import percent_right
from widemargin.cli.libsvm.validation import held_out_predictions, splits
from widemargin.files.libsvm_model import ESTIMATORS
from widemargin.files.libsvm_model_file import KERNEL_NAMES
from widemargin.tuning import SVCCV, SVRCV


class Rater:
    """Rates points on the folds of `svm-train -v`: by its figure, or by the mean of a scikit-learn score."""

    def __init__(self, examples: Examples, options: Options, folds: int, scoring: str | None) -> None:
        if scoring is not None and scoring not in get_scorer_names():
            raise ValueError(f"-scoring {scoring}: expected one of {', '.join(get_scorer_names())}")
        self.examples, self.options, self.scoring = examples, options, scoring
        self.is_calibrated = options.is_classifier and options.probability  # so it predicts the most probable class
        self.X, self.y = solver_input(examples.X, options)[0], examples.y
        self.class_weight = None
        if options.is_classifier:
            labels, codes = ordered_classes(examples.y)
            names = labels if len(labels) == 2 else np.arange(len(labels))  # tied votes go to the lowest name
            self.y = names[codes]
            self.class_weight = dict(zip(names.tolist(), map(options.weight_of, labels), strict=True))
        self.splits = splits(examples, options, folds)
        self.known: dict[tuple[float, float], float] = {}

    def rates(self, Cs: list[float], gamma: float) -> list[float]:
        """The rate at each C. A parameter that the model does not use costs no further fits."""
        Cs = Cs if self.options.uses_cost else [1.0] * len(Cs)
        gamma = 1.0 if self.options.kernel_type in ("linear", "precomputed") else gamma
        if new := sorted({C for C in Cs if (C, gamma) not in self.known}):
            rate = self._as_svm_train if self.is_calibrated and not self.scoring else self._by_search
            self.known |= {(C, gamma): found for C, found in zip(new, rate(new, gamma), strict=True)}
        return [self.known[C, gamma] for C in Cs]

    def _as_svm_train(self, Cs: list[float], gamma: float) -> list[float]:
        """Calibration depends on the order of rows and classes, so only svm-train's own fits give its figure."""
        each = (replace(self.options, cost=C, gamma=gamma) for C in Cs)
        return [percent_right(self.examples.y, held_out_predictions(self.examples, at, self.splits)) for at in each]

    def _by_search(self, Cs: list[float], gamma: float) -> list[float]:
        try:
            results = self._search(Cs, gamma).fit(self.X, self.y).cv_results_
        except AttributeError as error:  # how a scorer says that the model lacks the method it needs
            if not self.scoring:
                raise
            raise ValueError(f"-scoring {self.scoring} needs another -s, or -b 1: {error}") from None
        scores = np.array([results[f"split{fold}_test_score"] for fold in range(len(self.splits))])
        if self.scoring:
            return scores.mean(axis=0).tolist()
        pooled = np.average(scores, axis=0, weights=[len(held_out) for _, held_out in self.splits])
        return (-pooled if self.options.is_regressor else 100 * pooled).tolist()

    def _search(self, Cs: list[float], gamma: float) -> Any:
        options = self.options
        svm: dict[str, Any] = {
            "kernel": KERNEL_NAMES[options.kernel_type],
            "degree": options.degree,
            "coef0": options.coef0,
            "tol": options.tolerance,
            "cache_size": options.memory,
        }
        if options.is_classifier:
            svm |= {"probability": options.probability, "random_state": 0}
        search: dict[str, Any] = {
            "cv": self.splits,
            "scoring": self.scoring or ("neg_mean_squared_error" if options.is_regressor else "accuracy"),
        }
        if self.is_calibrated:  # given a score's name, a search would skip calibration unless the score needs it
            search["scoring"] = lambda fitted, X, y: get_scorer(self.scoring)(fitted, X, y)
        if options.svm_type == "c_svc":
            return SVCCV(Cs=Cs, gammas=[gamma], class_weight=self.class_weight, **svm, **search)
        if options.svm_type == "epsilon_svr":
            return SVRCV(Cs=Cs, gammas=[gamma], epsilons=[options.tube], **svm, **search)
        estimator = ESTIMATORS[options.svm_type](nu=options.nu, gamma=gamma, **svm)
        return GridSearchCV(
            estimator, {"C": Cs} if options.uses_cost else {}, refit=False, error_score="raise", **search
        )

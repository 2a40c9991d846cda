"""The options of svm-train, which svm-grid takes too."""

import math
from dataclasses import dataclass, field
from typing import Any

from widemargin.cli.libsvm.command import Flag, finite, number, one_of, switch, warn, whole
from widemargin.files.libsvm_model_file import CLASSIFIERS, KERNEL_TYPES, REGRESSORS, SVM_TYPES

FLAGS = {
    "-s": Flag("svm_type", one_of(*SVM_TYPES)),
    "-t": Flag("kernel_type", one_of(*KERNEL_TYPES)),
    "-d": Flag("degree", whole),
    "-g": Flag("gamma", finite),
    "-r": Flag("coef0", finite),
    "-c": Flag("cost", number),
    "-n": Flag("nu", finite),
    "-p": Flag("tube", finite),
    "-m": Flag("memory", finite),
    "-e": Flag("tolerance", finite),
    "-h": Flag("shrinking", one_of(False, True)),
    "-b": Flag("probability", one_of(False, True)),
    "-w": Flag("weights", lambda label, weight: (whole(label), finite(weight)), suffixed=True),
    "-v": Flag("folds", whole),
    "-q": switch("quiet"),
}


@dataclass(frozen=True)
class Options:
    svm_type: str = "c_svc"
    kernel_type: str = "rbf"
    degree: int = 3
    gamma: float = 0.0  # 0 stands for 1 / the largest feature index
    coef0: float = 0.0
    cost: float = 1.0
    nu: float = 0.5
    tube: float = 0.1
    memory: float = 100.0
    tolerance: float = 1e-3
    shrinking: bool = True  # has no effect: the solver sets rows aside by itself, and checks them all at the end
    probability: bool = False
    weights: list[tuple[int, float]] = field(default_factory=list)
    folds: int | None = None
    quiet: bool = False

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "Options":
        """Refuse values out of range, in LIBSVM's words."""
        self = cls(**values)
        faults = {
            "gamma < 0": self.gamma < 0,
            "degree of polynomial kernel < 0": self.degree < 0,
            "degree of polynomial kernel >= 2^31": self.degree >= 2**31,
            "cache_size <= 0": self.memory <= 0,
            "eps <= 0": self.tolerance <= 0,
            "C <= 0": self.uses_cost and self.cost <= 0,
            "nu <= 0 or nu > 1": self.svm_type in ("nu_svc", "one_class", "nu_svr") and not 0 < self.nu <= 1,
            "p < 0": self.svm_type == "epsilon_svr" and self.tube < 0,
            "a class weight <= 0": any(weight <= 0 for _, weight in self.weights),
            "n-fold cross validation: n must >= 2": self.folds is not None and self.folds < 2,
        }
        for message, is_wrong in faults.items():
            if is_wrong:
                raise ValueError(message)
        if self.weights and self.svm_type != "c_svc":
            warn("-w has no effect except with -s 0")
        return self

    @property
    def is_classifier(self) -> bool:
        return self.svm_type in CLASSIFIERS

    @property
    def is_regressor(self) -> bool:
        return self.svm_type in REGRESSORS

    @property
    def uses_cost(self) -> bool:
        return self.svm_type == "c_svc" or self.is_regressor

    def weight_of(self, label: float) -> float:
        return math.prod(weight for named, weight in self.weights if named == label and self.svm_type == "c_svc")

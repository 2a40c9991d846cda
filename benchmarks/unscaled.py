"""Fits on raw columns against fits on standardised ones, at default settings.

    python benchmarks/unscaled.py [breast_cancer] [cod_rna] [california_housing]

The exit status is 1 if a raw fit misses the optimum, or takes both over a second and over ten times the scaled fit.
"""

import numpy as np
from audit import audit
from measuring import fit_seconds, parser_for, record
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from workloads import table

from widemargin import SVC, SVR

SETS = {
    "breast_cancer": (SVC, lambda folder: load_breast_cancer(return_X_y=True)),
    "cod_rna": (SVC, table("cod_rna")),
    "california_housing": (SVR, table("california_housing", y=np.float64)),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", default=list(SETS))
    parser.add_argument("--kernels", nargs="+", default=["linear", "rbf"])
    args, failed = parser.parse_args(), False
    if unknown := set(args.names) - set(SETS):
        parser.error(f"no such data set: {', '.join(sorted(unknown))}")
    for name in args.names:
        estimator, load = SETS[name]
        X, y = load(args.data)
        for kernel in args.kernels:
            model = estimator(kernel=kernel)
            scaled, raw = fit_seconds(model, scale(X), scale(y) if estimator is SVR else y), fit_seconds(model, X, y)
            found = audit(model, X, y)
            is_optimal = found.meets(model.tol) and model.fit_status_ == 0
            failed |= not is_optimal or raw > max(1, 10 * scaled)
            print(
                f"{name:20}{kernel:8}scaled {scaled:8.4f} s  raw {raw:8.4f} s  {raw / scaled:6.1f}x  "
                f"kkt {found.violation:.1e}{'' if is_optimal else '  NOT OPTIMAL'}",
                flush=True,
            )
            record(args.json, "unscaled", f"{name}, {kernel}", scaled=scaled, raw=raw, kkt=found.violation)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()

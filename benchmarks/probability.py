"""What `probability=True` costs in plain fits, and its held-out log-loss beside CalibratedClassifierCV's.

    python benchmarks/probability.py [magic] [mammography] [ijcnn1] [letter]

A quarter of the rows are held out. The wrapper, with `ensemble=False`, fits our own SVC five times from nothing.
The run fails if probabilities cost more than three plain fits, or lose more than 2% beside the wrapper's.
"""

import sys

from measuring import fit_seconds, parser_for, record
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from workloads import signed, table

from widemargin import SVC

MOST_FITS, MOST_LOSS = 3, 1.02
CASES = {
    "magic": (table("magic", scale), {"C": 10, "gamma": 0.1}),
    "mammography": (table("mammography", scale), {"C": 10, "gamma": 0.25}),
    "ijcnn1": (table("ijcnn1"), {"C": 32, "gamma": 2}),
    "letter": (table("letter", signed), {"C": 16, "gamma": 4}),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    args, missed = parser.parse_args(), []
    print(f"{'data':12} {'settings':9} {'plain s':>8} {'fits':>5} {'log-loss':>9} {'wrapper':>8} {'ratio':>6}")
    for name in args.names:
        load, tuned = CASES[name]
        X, y = load(args.data)
        X, new, y, truth = train_test_split(X, y, test_size=0.25, random_state=0, stratify=y)
        for settings, parameters in ("default", {}), ("tuned", tuned):
            model, plain = SVC(probability=True, **parameters), fit_seconds(SVC(**parameters), X, y)
            fits = fit_seconds(model, X, y) / plain
            wrapper = CalibratedClassifierCV(SVC(**parameters), ensemble=False).fit(X, y)
            ours, theirs = (log_loss(truth, each.predict_proba(new)) for each in (model, wrapper))
            print(f"{name:12} {settings:9} {plain:8.3f} {fits:5.2f} {ours:9.4f} {theirs:8.4f} {ours / theirs:6.3f}")
            record(args.json, "probability", f"{name}-{settings}", plain=plain, fits=fits, loss=ours, wrapper=theirs)
            if fits > MOST_FITS or ours > MOST_LOSS * theirs:
                missed.append(f"{name} ({settings})")
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()

"""One thread against more, and the serial share s that Amdahl's law infers: T(n) = T(1) (s + (1 - s) / n).

python benchmarks/scaling.py binary multiclass
"""

from measuring import fit_seconds, parser_for, record
from workloads import chosen

import widemargin


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="+", help="groups or names from workloads.py")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    if args.threads < 2:
        parser.error("--threads must be 2 or more")
    for name, work in chosen(args.names).items():
        X, y = work.load(args.data)
        estimator = getattr(widemargin, work.estimator)
        one, many = (fit_seconds(estimator(**work.params, n_jobs=threads), X, y) for threads in (1, args.threads))
        serial = (args.threads * many / one - 1) / (args.threads - 1)
        print(
            f"{name:19}1 thread {one:8.4f} s  {args.threads} threads {many:8.4f} s  "
            f"{one / many:.2f}x  serial {serial:.0%}",
            flush=True,
        )
        record(args.json, "scaling", name, one=one, many=many, threads=args.threads, serial=serial)


if __name__ == "__main__":
    main()

"""The errors that are particular to SVMs."""

from collections.abc import Sequence


class NotSeparableError(ValueError):
    """No function meets the constraints of `C=inf`. `rows` holds the rows that, together, rule one out."""

    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)

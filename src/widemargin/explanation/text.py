"""Numbers and users' labels as short, harmless text."""

from typing import Any

import numpy as np

NOT_AVAILABLE = "n/a"


def number(value: float) -> str:
    if np.isnan(value):
        return NOT_AVAILABLE
    if 1e3 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.4g}" if abs(value) >= 1e-3 else f"{value:.2g}"


def printable(label: Any, width: int = 60) -> str:
    """`label` on one line, with control characters spelled out: they would steer a terminal or break an SVG."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(label))
    return text if len(text) <= width else text[: width - 1] + "…"

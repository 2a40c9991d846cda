"""A long fit's coefficients, kept in a file so that a rerun goes on from them.

The file is only ever a starting point: the resumed solve recomputes every gradient and proves its own optimum.
"""

import hashlib
import json
import math
import os
import threading
import time
import zipfile
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.runtime.atomic import replacing

FORMAT = "widemargin checkpoint 1"
LEAST_INTERVAL = 1.0  # seconds between saves
SAVING_SHARE = 0.02  # of the time, at most


class Coefficients(NamedTuple):
    """The solver's beta, without its zeros."""

    places: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, beta: np.ndarray) -> "Coefficients":
        places = beta.copy().nonzero()[0]  # another thread may be moving it
        return cls(places, beta[places])

    def beta(self, size: int) -> np.ndarray:
        beta = np.zeros(size)
        beta[self.places] = self.values
        return beta


def row_checksums(X: Any) -> np.ndarray:
    """A number for each row, so that the result does not depend on how X is cut among workers."""
    if sp.issparse(X):
        X = X.tocsr()
        columns, values = X.indices.astype(np.int64), np.ascontiguousarray(X.data)
        sums = (zlib.crc32(values[i:j], zlib.crc32(columns[i:j])) for i, j in pairwise(X.indptr.tolist()))  # type: ignore[arg-type]
    elif isinstance(X, np.ndarray) and X.dtype.kind == "f":
        sums = (zlib.crc32(row.tobytes()) for row in X)
    else:  # whatever a kernel function takes
        import joblib

        return np.frombuffer(bytes.fromhex(joblib.hash(X)), np.uint32)
    return np.fromiter(sums, np.uint32)


def digest(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values)).hexdigest()  # type: ignore[arg-type]


def _agree(old: Any, new: Any) -> bool:
    """A gamma that comes from the data differs in its last digits from one machine or cluster to the next."""
    return math.isclose(old, new, rel_tol=1e-9) if isinstance(old, float) and isinstance(new, float) else old == new


class Checkpoint:
    """`data` maps the names of the inputs to their digests, and `settings` those of the parameters to their values."""

    def __init__(self, path: str | os.PathLike[str], data: dict[str, str], settings: dict[str, Any]) -> None:
        self.path = Path(path)
        self.identity: dict[str, Any] = {"format": FORMAT, "data": data, "settings": settings}
        self.saved = self._read() if self.path.exists() and self.path.stat().st_size else {}
        self._latest: dict[int, Coefficients | np.ndarray] = dict(self.saved)
        self._lock, self._due, self._is_behind = threading.Lock(), 0.0, False

    def _read(self) -> dict[int, Coefficients]:
        try:
            with open(self.path, "rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                identity = json.loads(arrays["identity"].item())
                data, settings = identity["data"], identity["settings"]
                if identity["format"] != FORMAT:
                    raise KeyError("format")
                machines, ends, places, values = (arrays[name] for name in ("machines", "ends", "places", "values"))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise self._refusal("is not a checkpoint of this release, or is damaged") from error
        if others := [name for name, value in self.identity["data"].items() if data.get(name) != value]:
            raise self._refusal(f"belongs to a fit on other data (not the same {' or '.join(others)})")
        for name, value in self.identity["settings"].items():
            if not _agree(settings.get(name), value):
                raise self._refusal(f"belongs to a fit with {name}={settings.get(name)}, and this one has {value}")
        parts = zip(np.split(places, ends[:-1]), np.split(values, ends[:-1]), strict=True)
        return {machine: Coefficients(*part) for machine, part in zip(machines.tolist(), parts, strict=True)}

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(f"{self.path} {reason}. Delete it to start afresh, or give another checkpoint path.")

    def note(self, machine: int, beta: Coefficients | np.ndarray) -> None:
        """Take in how far a machine has come, and save if it is time. An array is read again at each later save."""
        with self._lock:
            self._latest[machine], self._is_behind = beta, True
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        with self._lock:
            if not self._is_behind:
                return
            start, self._is_behind = time.monotonic(), False
            parts = [Coefficients.of(beta) if isinstance(beta, np.ndarray) else beta for beta in self._latest.values()]
            with replacing(self.path) as draft, open(draft, "wb") as file:
                np.savez(
                    file,
                    identity=json.dumps(self.identity),
                    machines=list(self._latest),
                    ends=np.cumsum([len(part.places) for part in parts]),
                    places=np.concatenate([part.places for part in parts]),
                    values=np.concatenate([part.values for part in parts]),
                )
            self._due = start + max(LEAST_INTERVAL, (time.monotonic() - start) / SAVING_SHARE)

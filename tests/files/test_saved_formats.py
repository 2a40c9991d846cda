"""Files of every released format still load, whole, and answer as they did when they were written.

Never regenerate these files. For a new format, add a folder beside the others.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin
from widemargin.files.native import VERSION

SAVED = Path(__file__).parent / "saved"


def test_every_format_has_its_files():
    assert {path.parent.name for path in SAVED.glob("*/*.model")} == {f"format-{n + 1}" for n in range(VERSION)}


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_old_file_answers_as_it_did(path, tmp_path):
    recorded = json.loads((path.parent / "answers.json").read_text(encoding="utf-8"))[path.stem]
    data = pd.DataFrame(recorded["data"]) if isinstance(recorded["data"], dict) else np.array(recorded["data"])
    widemargin.save(widemargin.load(path), tmp_path / "again.model")
    for model in map(widemargin.load, (path, tmp_path / "again.model")):
        for name, expected in recorded["answers"].items():
            found = getattr(model, name)
            found = found(data) if callable(found) else found
            if np.asarray(expected).dtype.kind == "f":
                np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=name)
            else:
                assert np.asarray(found).tolist() == expected, name

"""The model file: a zip archive of one JSON description and its arrays, with no pickle. See docs/model-file.md."""

import io
import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np

import widemargin
from widemargin.files.native_values import UnknownKindError, decode, encode, is_model
from widemargin.runtime.atomic import replacing

FORMAT = "widemargin model"
VERSION = 1
_DESCRIPTION = "widemargin.json"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, search or command-line model to one file.

    A file that is already there is replaced only once the new one is complete.

    Raises
    ------
    TypeError
        If `model` is not one of widemargin's, or holds something that is not data, such as a callable kernel.
    sklearn.exceptions.NotFittedError
        If `model` has not been fitted.
    """
    from sklearn.utils.validation import check_is_fitted

    if not is_model(model):
        raise TypeError(
            f"save(model, path) takes one of widemargin's own estimators or a model from `widemargin train`, "
            f"not {type(model).__module__}.{type(model).__name__}"
        )
    check_is_fitted(getattr(model, "estimator", model))
    arrays: list[np.ndarray] = []
    described = encode(model, arrays, type(model).__name__)
    description = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": widemargin.__version__,
        "arrays": len(arrays),
        "model": described,
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A ZipInfo carries no time of writing, so equal models make equal files.
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(description, indent=1, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `widemargin train` wrote. No code from the file is run.

    Raises
    ------
    ValueError
        If the file is incomplete, damaged, not a model, or from a newer release.
    """
    with open(path, "rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read())
        start = file.read(64)
        if start.startswith(b"svm_type"):
            raise ValueError(
                f"{path} is a LIBSVM model. Use `widemargin svm-predict` or widemargin.import_libsvm with it"
            )
        if not start:
            raise ValueError(f"{path} is empty, not a widemargin model")
        try:
            with zipfile.ZipFile(file) as archive:
                description = json.loads(archive.read(_DESCRIPTION))
                if description["version"] <= VERSION:
                    return _read_model(archive, description)
        except UnknownKindError as error:
            raise ValueError(f"{path} holds a {error}, unknown to this release. Upgrade widemargin") from None
        except _SIGNS_OF_DAMAGE as error:
            if _DESCRIPTION.encode() not in start:
                raise ValueError(f"{path} is not a widemargin model") from None
            raise ValueError(f"{path} is incomplete or damaged ({error}). Copy or save it again") from error
    raise ValueError(
        f"{path} has format {description['version']}, from widemargin {description.get('written_by')}; "
        f"this is {widemargin.__version__}, which reads formats up to {VERSION}. Upgrade widemargin"
    )


_SIGNS_OF_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, RuntimeError, TypeError, ValueError)


def _read_model(archive: zipfile.ZipFile, description: dict[str, Any]) -> Any:
    # Reading a member whole checks its checksum before NumPy trusts the shape that it declares.
    members = (io.BytesIO(archive.read(f"{number}.npy")) for number in range(description["arrays"]))
    model = decode(description["model"], [np.lib.format.read_array(member, allow_pickle=False) for member in members])
    if description["format"] != FORMAT or not is_model(model):
        raise ValueError("it describes no model")
    return model

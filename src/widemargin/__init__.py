"""Support vector machines, solved exactly through the dual."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.errors import NotSeparableError as NotSeparableError
    from widemargin.estimators import SVC as SVC
    from widemargin.estimators import SVR as SVR
    from widemargin.estimators import NuSVC as NuSVC
    from widemargin.estimators import NuSVR as NuSVR
    from widemargin.estimators import OneClassSVM as OneClassSVM
    from widemargin.tuning import SVCCV as SVCCV
    from widemargin.tuning import SVRCV as SVRCV

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without Numba or scikit-learn.
_HOMES = {
    "SVC": "estimators",
    "NuSVC": "estimators",
    "SVR": "estimators",
    "NuSVR": "estimators",
    "OneClassSVM": "estimators",
    "SVCCV": "tuning",
    "SVRCV": "tuning",
    "NotSeparableError": "errors",
    "explain": "explanation",
    "save": "files.native",
    "load": "files.native",
    "import_libsvm": "files.libsvm_model",
    "export_libsvm": "files.libsvm_model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("widemargin.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'widemargin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"widemargin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "plot"]

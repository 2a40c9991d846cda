"""Training and prediction on the workers of a Dask cluster. The *driver* is the process that calls `fit`."""

from widemargin.backends.cluster.gram import ClusterGram
from widemargin.backends.cluster.jobs import on_workers, suits_workers
from widemargin.backends.cluster.prediction import is_on_cluster, map_chunks
from widemargin.backends.cluster.rows import ClusterRows
from widemargin.backends.cluster.spreading import in_step, spread
from widemargin.backends.cluster.survey import survey

__all__ = [
    "ClusterGram",
    "ClusterRows",
    "in_step",
    "is_on_cluster",
    "map_chunks",
    "on_workers",
    "spread",
    "suits_workers",
    "survey",
]

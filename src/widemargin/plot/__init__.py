"""Pictures of fitted SVMs. Each function draws on `ax`, or on a new figure, and returns the axes."""

from widemargin.plot.boundaries import boundary
from widemargin.plot.heat_maps import search
from widemargin.plot.histograms import histogram
from widemargin.plot.tubes import tube

__all__ = ["boundary", "histogram", "search", "tube"]

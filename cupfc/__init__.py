"""Sufficient dimension reduction and prediction by cumulative slicing principal fitted components.

Start with `fit`, which takes an R-style formula and a data frame and returns `CUPFCResults`.
"""

from cupfc.errors import AliasWarning, ConvergenceError, CUPFCError, DataError, FormulaError
from cupfc.model import CUPFC, fit, load
from cupfc.results.records import BootstrapResults, MarginalEffects, PredictionResults
from cupfc.results.results import CUPFCResults, compare_fits
from cupfc.smoothing.bases import Cumulative, Polynomial, Slices

__version__ = "0.2.0"

__all__ = [
    "CUPFC",
    "AliasWarning",
    "BootstrapResults",
    "CUPFCError",
    "CUPFCResults",
    "ConvergenceError",
    "Cumulative",
    "DataError",
    "FormulaError",
    "MarginalEffects",
    "Polynomial",
    "PredictionResults",
    "Slices",
    "compare_fits",
    "fit",
    "load",
]

"""A response of numbers."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from cupfc.numerics.arrays import Array
from cupfc.responses.base import UNCENSORED, Response


class Numeric(Response):
    """Its mean is predicted."""

    predicted = "mean"
    refusals: ClassVar[Mapping[str, str]] = UNCENSORED | {
        name: f"{name}() needs classes, and {{name!r}} is numeric. If its values are classes, make "
        "the response C({name})."
        for name in ("predict_proba", "plot_roc", "plot_calibration")
    }

    @property
    def outputs(self) -> pd.Index:
        return pd.Index([self.name])

    def observed(self, y: Array) -> Array:
        return y[None]

    def losses(self, outputs: Array, y: Array) -> Array:
        return (outputs[0] - y) ** 2

    def deviance(self, outputs: Array, y: Array, weights: Array) -> float:
        return weights.sum() * np.log(self.losses(outputs, y) @ weights + 1e-300)

    def measures(self, outputs: Array, y: Array, weights: Array) -> dict[str, float]:
        share = weights / weights.sum()
        mse, variance = self.losses(outputs, y) @ share, (y - y @ share) ** 2 @ share
        mae = np.abs(outputs[0] - y) @ share
        return {
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mae": mae,
            "rsquared": 1 - mse / (variance or np.nan),
        }

    def overview(self, d: int) -> tuple[str, str, str, str]:
        return "response", "eigenvalues", "importance", "residuals"

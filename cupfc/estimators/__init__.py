"""Estimators of the reduction. Inference and prediction see them only through `base`."""

"""Choices of d, standard errors, resampling and selection, for any `Reduction`."""

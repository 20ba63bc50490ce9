"""Ridge and lasso, for designs with many columns."""

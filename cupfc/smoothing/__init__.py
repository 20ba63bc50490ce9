"""Smoothers: of X on the response, which define the estimators, and of targets on scores."""

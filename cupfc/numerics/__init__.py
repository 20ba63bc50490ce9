"""Threads, passes over blocks, whitening and χ² tails: arithmetic with no model in it."""

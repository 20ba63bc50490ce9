"""Frames, the sorted sample, how its rows were drawn, and where they are held.

Rows are sorted by response, and run along the *last* axis of every array that has them.
"""

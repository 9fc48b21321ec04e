"""Turns each object into a closed, coloured mesh, and scores it."""

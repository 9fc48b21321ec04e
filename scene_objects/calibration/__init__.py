"""Refines the cameras, evens the exposure, and finds the support plane."""

"""Readers for the calibrations, photos and videos of a capture."""

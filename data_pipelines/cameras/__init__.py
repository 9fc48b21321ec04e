"""Pinhole cameras, lenses with distortion, and cameras as viewpoint vectors."""

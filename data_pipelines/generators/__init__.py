"""Scenes and shapes that need no download."""

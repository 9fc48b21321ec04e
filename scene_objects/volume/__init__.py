"""Reconstructs the scene's surfaces, by stereo and by volume rendering."""

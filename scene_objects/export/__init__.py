"""Writes meshes, masks, a MuJoCo model and a page."""

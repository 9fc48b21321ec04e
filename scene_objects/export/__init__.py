"""Gives the objects a frame, a size, textures and physics, and writes their files."""

"""Turns a closed mesh into an asset: a texture, collision geometry, and files for simulators."""

"""Divides the surfaces into objects."""

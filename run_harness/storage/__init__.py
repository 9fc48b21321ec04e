"""Runs, checkpoints and exports on disk, written so that nothing is lost."""

"""Generated captures, and scores against their ground truth."""

"""The two models that the appendix compares MulMON with, and guesses that need none."""

"""The two models that the appendix compares MulMON with."""

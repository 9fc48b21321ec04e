"""The experiments of the appendix's section D, and one beyond it."""

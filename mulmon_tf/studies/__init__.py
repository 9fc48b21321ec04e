"""The experiments of the appendix's section D, and one beyond it."""

# Each study's settings. The first runs along its figure's horizontal axis.
SETTINGS = {
    "disentanglement": ("data",),
    "generalization": ("data",),
    "observations": ("views",),
    "slots": ("slots",),
    "information-gain": ("views", "information_gain"),
    "next-view": ("views", "choice"),
    "traversal": ("dimension",),
}

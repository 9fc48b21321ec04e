"""The commands of `scene-objects`."""

"""The commands of `mulmon`."""

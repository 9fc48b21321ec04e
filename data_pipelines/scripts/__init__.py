"""The commands of `data-pipelines`."""

"""The commands of `voxel-ige`."""

"""Meshes, voxels and the frustum grid."""

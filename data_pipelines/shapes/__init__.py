"""IGE-Net's data: views of shapes, with their voxels."""

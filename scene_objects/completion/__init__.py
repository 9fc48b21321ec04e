"""A learned 3D energy, in the manner of IGE-Net, that supplies what the photos do not show."""

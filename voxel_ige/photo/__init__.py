"""The application of IGE-Net to photos: masks, framing, reconstruction and meshing."""

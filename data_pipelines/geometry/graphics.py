"""The modules of tensorflow-graphics that we use. Its versions of 2020 and 2021 both have them."""

from unittest import mock

from tensorflow_graphics.util import export_api

# Each of its modules inspects the whole call stack to fill in `__all__`, which takes 5 s in all.
with mock.patch.multiple(export_api, get_functions_and_classes=list, get_modules=list):
    from tensorflow_graphics.geometry.transformation import rotation_matrix_3d
    from tensorflow_graphics.math.interpolation import trilinear
    from tensorflow_graphics.nn.loss import chamfer_distance
    from tensorflow_graphics.nn.metric import fscore
    from tensorflow_graphics.rendering.camera import perspective

__all__ = ["chamfer_distance", "fscore", "perspective", "rotation_matrix_3d", "trilinear"]

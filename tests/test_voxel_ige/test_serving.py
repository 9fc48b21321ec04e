"""An export frames a picture as `reconstruct` does."""

import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import voxel_ige
from data_pipelines import Cameras, ShapeRecords, images
from data_pipelines.shapes.shape import SPAN
from voxel_ige import serving
from voxel_ige.photo import framing, graph_framing, masks


def saved(pixels, kind="PNG", orientation=1, endian="<"):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif.endian, exif[0x010F], exif[0x0112] = endian, "A camera", orientation
    Image.fromarray(pixels).save(buffer, kind, exif=exif)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def cutout(shapes):
    """A car, large and off the centre, with a stray pixel and junk under its clear pixels."""
    car = Image.fromarray(ShapeRecords(shapes).read(3).images[0]).resize((384, 384))
    large = np.pad(np.array(car), [(20, 200), (300, 7), (0, 0)])
    large[590, 9] = 0, 0, 0, 255
    return np.where(large[..., 3:] > 0, large, np.uint8([255, 0, 255, 0]))


@pytest.mark.parametrize(("kind", "endian"), [("PNG", "<"), ("JPEG", ">"), ("JPEG", "<")])
def test_each_exif_orientation_is_applied_as_pillow_does(kind, endian):
    pixels = np.random.default_rng(0).integers(256, size=(3, 5, 3), dtype=np.uint8)
    for orientation in range(1, 9):
        contents = saved(pixels, kind, orientation, endian)
        read = graph_framing.exif_orientation(tf.constant(contents))
        assert read == orientation
        expected = ImageOps.exif_transpose(
            Image.open(io.BytesIO(saved(pixels, "PNG", orientation)))
        )
        np.testing.assert_array_equal(graph_framing.upright(tf.constant(pixels), read), expected)
    assert graph_framing.exif_orientation(tf.constant(images.encode_png(pixels))) == 1


@pytest.mark.parametrize("background", [None, (255, 255, 255), (0, 255, 0)])
def test_the_graph_frames_an_object_as_the_command_does(cutout, background):
    picture = cutout if background is None else images.flatten(cutout, np.array(background))
    expected = framing.centred(masks.cut_out(picture), SPAN, 128).shown
    rgba = picture if background is None else images.with_alpha(picture)
    framed = graph_framing.frame(tf.cast(rgba, tf.float32), SPAN, 128, keeps_any_size=True)
    assert framed.is_reframed
    assert np.abs(framed.shown.numpy().astype(int) - expected).mean() < 1.5


def test_the_estimated_camera_is_an_orbits():
    expected = Cameras.orbit(0, 35, 0.5 / np.tan(np.radians(20)) / SPAN, 40).rolled(7).vectors()
    camera = serving._estimated_camera(tf.constant([35.0, 40.0, 7.0]))
    np.testing.assert_allclose(camera, expected, atol=1e-5)


@pytest.mark.slow
def test_the_shipped_export_gives_the_commands_grid_of_a_rotated_cutout(cutout, tmp_path):
    model = voxel_ige.load()
    export = voxel_ige.export(model, tmp_path)
    camera = json.loads((export / "assets.extra/model.json").read_text())["default_camera"]
    encoded = tf.saved_model.load(str(export)).signatures["encoded"]

    def served(contents):
        answer = encoded(images_bytes=tf.constant([contents]), cameras=tf.constant([camera]))
        return np.unpackbits(answer["grid"][0]).reshape(64, 64, 64) > 0

    expected = voxel_ige.reconstruct(model, cutout, voxel_ige.ViewSettings(up="z")).grid
    grid = served(saved(np.rot90(cutout), orientation=6))
    assert (grid & expected).sum() > 0.9 * (grid | expected).sum()
    with pytest.raises(tf.errors.InvalidArgumentError, match="Send a cut-out"):
        served(saved(np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8)))

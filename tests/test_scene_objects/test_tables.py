"""The generated tables and their truth."""

import numpy as np
import trimesh
from scipy import ndimage

import scene_objects
from data_pipelines import images, open_capture
from data_pipelines.geometry.mesh import Part
from scene_objects.meshing import drawing


def true_meshes(table):
    return [trimesh.load(path) for path in sorted((table / "truth/objects").iterdir())]


def test_the_true_masks_are_those_of_the_pixels_centres(table):
    parts, offsets = [Part(each.vertices, each.faces) for each in true_meshes(table)], []
    paths = sorted((table / "truth/masks").iterdir())
    for view, path in zip(open_capture(table / "capture"), paths, strict=True):
        masks = drawing.draw(parts, view.lens, view.pose).ids, images.read_labels(path)
        offsets.append(np.subtract(*(ndimage.center_of_mass(mask > 0) for mask in masks)))
    assert np.abs(np.mean(offsets, 0)).max() < 0.1


def test_copies_have_one_shape_and_size(tmp_path):
    settings = scene_objects.TableSettings(objects=3, views=1, width=64, copies=True)
    scene_objects.generate_table(tmp_path / "table", settings)
    volumes = [each.volume for each in true_meshes(tmp_path / "table")]
    np.testing.assert_allclose(volumes, volumes[0], rtol=0.05)

import gzip
import shutil

import numpy as np
import pytest
import tensorflow as tf

from data_pipelines import open_scenes
from data_pipelines.records import tfrecords
from run_harness import UserError


def write(path, image, mask, **more):
    """One record in the owner's layout, where every byte is a string of its own."""
    arrays = {"image": image, "mask": mask}
    features = {key: [bytes([b]) for b in each.tobytes()] for key, each in arrays.items()}
    tfrecords.write(path, [{**features, **more}])
    path.write_bytes(gzip.compress(path.read_bytes(), 1))
    return path


def test_real_tetrominoes_equal_what_tensorflow_parses(reference):
    path = reference / "tetrominoes/tetrominoes_mini.tfrecords"
    shapes = {"image": [35, 35, 3], "mask": [4, 35, 35]}
    layout = {key: tf.io.FixedLenFeature(shape, tf.string) for key, shape in shapes.items()}
    records, source = list(tf.data.TFRecordDataset(str(path), "GZIP")), open_scenes(path.parent)
    assert len(source) == len(records) == 10
    for index in (7, 0, 9):
        parsed = tf.io.parse_single_example(records[index], layout)
        image, layers = (tf.io.decode_raw(parsed[key], tf.uint8)[..., 0] for key in shapes)
        scene = source.read(index)
        np.testing.assert_array_equal(scene.images[0], image)
        np.testing.assert_array_equal(scene.masks == np.arange(4)[:, None, None], layers == 255)
    assert len(open_scenes(path, max_scenes=3)) == 3


@pytest.mark.parametrize("channels", [1, 3])
def test_multi_dsprites_has_its_entities_last(channels, tmp_path):
    labels = np.zeros((64, 64), np.uint8)
    labels[5:9, 20:40] = 2
    image = np.repeat(100 * labels[..., None], channels, -1)
    mask = np.uint8(255 * (labels[..., None] == np.arange(4)))
    scene = open_scenes(write(tmp_path / "a.tfrecords", image, mask, orientation=np.zeros(4))).read(
        0
    )
    np.testing.assert_array_equal(scene.masks[0], labels)
    np.testing.assert_array_equal(scene.images[0, ..., 2], 100 * labels)


def test_clevr_gives_its_central_square(tmp_path):
    labels = np.zeros((240, 320), np.uint8)
    labels[10:20, 50:60] = 1
    mask = np.uint8(255 * (labels == np.arange(2)[:, None, None]))
    scene = open_scenes(write(tmp_path / "a.tfrecords", np.dstack([labels] * 3), mask)).read(0)
    np.testing.assert_array_equal(scene.masks[0], labels[:, 40:280])


def test_damaged_files_are_named(reference, tmp_path):
    path = shutil.copy(
        reference / "tetrominoes/tetrominoes_mini.tfrecords", tmp_path / "a.tfrecords"
    )
    path.chmod(0o600)
    for damaged in (path.read_bytes()[:-200], b"not gzip at all"):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=r"a\.tfrecords"):
            open_scenes(path)
    with pytest.raises(UserError, match="unknown size"):
        open_scenes(write(path, np.zeros(12, np.uint8), np.zeros(4, np.uint8))).read(0)

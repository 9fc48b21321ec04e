import gzip
import shutil
import zlib

import numpy as np
import pytest
import tensorflow as tf

from data_pipelines import open_scenes
from data_pipelines.formats.datasets import zlib_records
from data_pipelines.records import tfrecords
from run_harness import UserError


def write(path, image, mask, pack=lambda data: gzip.compress(data, 1), **more):
    """One record in the owner's layout, where every byte is a string of its own."""
    arrays = {"image": image, "mask": mask}
    features = {key: [bytes([b]) for b in each.tobytes()] for key, each in arrays.items()}
    tfrecords.write(path, [{**features, **more}])
    path.write_bytes(pack(path.read_bytes()))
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


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_objects_rooms_first_four_masks_are_background(tmp_path, pack):
    entities = np.arange(64 * 64).reshape(64, 64) % 7
    mask, image = np.uint8(255 * (entities == np.arange(7)[:, None, None])), np.zeros((64, 64, 3))
    for name in ("train", "test_six_objects", "test_empty_room"):
        write(tmp_path / f"objects_room_{name}.tfrecords", np.uint8(image), mask, pack)
    assert open_scenes(tmp_path).read(0).masks[0, 0, :7].tolist() == [0, 0, 0, 0, 1, 2, 3]
    assert len(open_scenes(tmp_path, "test")) == 2
    write(tmp_path / "tetrominoes_train.tfrecords", np.uint8(image), mask)
    with pytest.raises(UserError, match="several datasets"):
        open_scenes(tmp_path)


def test_caters_shards_of_videos(tmp_path, monkeypatch):
    monkeypatch.setattr(zlib_records, "_SPACING", 300_000)
    random = np.random.default_rng(0)
    pictures = random.integers(0, 256, (6, 3, 64, 64, 3), np.uint8)
    labels, matrices = random.integers(0, 11, (6, 3, 64, 64)), random.random((6, 3, 4, 4))
    for shard in range(2):
        path = tmp_path / f"cater_with_masks_test.tfrecords-{shard:05}-of-00100"
        with tf.io.TFRecordWriter(str(path), "ZLIB") as writer:
            for n in range(3 * shard, 3 * shard + 3):
                example = tf.train.Example()
                feature = example.features.feature
                mask = np.uint8(255 * (labels[n, :, None] == np.arange(11)[:, None, None]))
                feature["image"].bytes_list.value.append(pictures[n].tobytes())
                feature["mask"].bytes_list.value.append(mask.tobytes())
                feature["camera_matrix"].float_list.value.extend(matrices[n].ravel())
                writer.write(example.SerializeToString())
    source = open_scenes(tmp_path, "test")
    assert (len(source), len(open_scenes(tmp_path, "test", max_scenes=4))) == (6, 4)
    for index in (5, 0, 2, 4):
        scene = source.read(index, lambda _: [2, 0])
        np.testing.assert_array_equal(scene.images, pictures[index, [2, 0]])
        np.testing.assert_array_equal(scene.masks, labels[index, [2, 0]])
        np.testing.assert_allclose(scene.viewpoints, matrices[index, [2, 0]].reshape(2, 16), 1e-6)
    whole = path.read_bytes()
    for damaged in (whole[:-2], whole[:-9000], whole[:5000] + b"junk" + whole[5004:]):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="00001-of-00100"):
            open_scenes(path)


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

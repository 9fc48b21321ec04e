"""The tf.data pipelines, and the records under them."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies as st
from PIL import Image

from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from data_pipelines.records import order, tfrecords
from run_harness import UserError


def take(examples, ordinals, batch_size=2):
    ordinals = np.array(ordinals, np.int64)
    places = tf.data.Dataset.from_tensor_slices((ordinals // batch_size, ordinals))
    return list(examples(places).as_numpy_iterator())


@given(st.integers(0, 99), st.integers(1, 30), st.integers(0, 5))
def test_each_pass_takes_every_record_once(seed, count, epoch):
    taken = [order.shuffled_index(seed, epoch * count + place, count) for place in range(count)]
    assert sorted(taken) == list(range(count))


def test_scene_examples_depend_only_on_seed_and_place(scenes):
    source = open_scenes(scenes)
    examples = SceneExamples(source, "authors", 32, 3, (1, 2), seed=4)
    run = take(examples, range(20))
    np.testing.assert_equal(take(examples, [17, 3]), [run[17], run[3]])
    counts = np.reshape([example["num_observed"] for example in run], (10, 2))
    assert set(counts.ravel()) == {1, 2}
    np.testing.assert_array_equal(counts[:, 0], counts[:, 1])
    assert set(run[0]) == {"images", "viewpoints", "num_observed", "step"}
    true = {
        v.tobytes(): i
        for s in source
        for v, i in zip(s.encoded_viewpoints("authors"), s.images, strict=True)
    }
    for viewpoint, image in zip(run[0]["viewpoints"], run[0]["images"], strict=True):
        np.testing.assert_allclose(image * 255, true[viewpoint.tobytes()], atol=1e-3)


def test_a_subset_keeps_the_same_views_of_the_first_scenes(scenes):
    whole, subset = open_scenes(scenes), open_scenes(scenes, max_scenes=2, max_views=3)
    assert [len(scene) for scene in subset] == [3, 3]
    np.testing.assert_array_equal(subset.read(1, lambda _: [2]).images[0], subset.read(1).images[2])
    assert {i.tobytes() for i in subset.read(1).images} < {
        i.tobytes() for i in whole.read(1).images
    }


def test_augmented_shapes_keep_picture_and_grid_together_before_a_background(shapes, tmp_path):
    Image.new("RGB", (300, 200), (255, 0, 255)).save(tmp_path / "wall.png")
    examples = take(
        ShapeExamples(ShapeRecords(shapes), 64, 0, True, [tmp_path / "wall.png"]), range(13)
    )
    assert {tuple(example["images"][0, 0]) for example in examples} == {(1, 0, 1), (1, 1, 1)}
    for example in examples:
        drawn = (example["images"] != example["images"][0, 0]).any(-1)[::2, ::2]
        assert (drawn & example["occupancy"].any(-1)).sum() > 0.93 * drawn.sum()


def test_tensorflow_reads_our_files_as_we_do(scenes):
    path = scenes / "train-00000.tfrecord"
    ours = tfrecords.RecordFiles([path, path])
    theirs = [tf.train.Example.FromString(r.numpy()) for r in tf.data.TFRecordDataset([path])]
    assert len(ours) == 2 * len(theirs) == 10
    assert list(ours[8]["images"]) == list(theirs[3].features.feature["images"].bytes_list.value)


@given(st.data())
def test_any_damage_to_a_shard_is_noticed_and_named(scenes, tmp_path_factory, data):
    folder = shutil.copytree(scenes, tmp_path_factory.mktemp("damaged") / "data")
    content = bytearray((folder / "test-00000.tfrecord").read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= 1
    (folder / "test-00000.tfrecord").write_bytes(
        content[: data.draw(st.sampled_from([place, None]))]
    )
    with pytest.raises(UserError, match=r"test-00000\.tfrecord"):
        list(open_scenes(folder, "test"))

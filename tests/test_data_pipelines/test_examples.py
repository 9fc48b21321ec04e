"""The tf.data pipelines, and the records under them."""

import io
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies as st
from PIL import Image

import mulmon_tf
from data_pipelines import SceneExamples, ShapeExamples, ShapeRecords, images, open_scenes
from data_pipelines.generators.endless import frustum_cells
from data_pipelines.records import order, tfrecords
from data_pipelines.scenes.sources import find_scenes
from run_harness import UserError
from run_harness.errors import user_errors_of_graphs


def take(examples, ordinals, batch_size=2):
    ordinals = np.array(ordinals, np.int64)
    places = tf.data.Dataset.from_tensor_slices((ordinals // batch_size, ordinals))
    return list(examples(places).as_numpy_iterator())


@given(st.integers(0, 99), st.integers(1, 30), st.integers(0, 5))
def test_each_pass_takes_every_record_once(seed, count, epoch):
    ordinals = tf.range(epoch * count, (epoch + 1) * count, dtype=tf.int64)
    taken = [int(order.shuffled_index(seed, ordinal, count)) for ordinal in ordinals]
    assert sorted(taken) == list(range(count))


def test_each_pass_and_each_seed_has_an_order_of_its_own():
    orders = {
        tuple(int(order.shuffled_index(seed, tf.constant(n, tf.int64), 12)) for n in ordinals)
        for seed in (0, 1, 2**32 - 1)
        for ordinals in (range(12), range(12, 24))
    }
    assert len(orders) == 6


def test_scene_examples_depend_only_on_seed_and_place(scenes):
    source = open_scenes(scenes)
    examples = SceneExamples(source, "authors", 32, 3, (1, 2), seed=4)
    run = take(examples, range(20))
    np.testing.assert_equal(take(examples, [17, 3]), [run[17], run[3]])
    counts = np.reshape([example["num_observed"] for example in run], (10, 2))
    assert set(counts.ravel()) == {1, 2}
    np.testing.assert_array_equal(counts[:, 0], counts[:, 1])
    assert set(run[0]) == {"images", "viewpoints", "num_observed", "step"}


def write_gqn(folder, poses):
    """Shards of three scenes each, whose JPEG frames are smooth, and differ."""
    folder.mkdir()
    random = np.random.default_rng(0)

    def frame():
        picture = Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8))
        picture.resize((64, 64), Image.Resampling.BILINEAR).save(buffer := io.BytesIO(), "JPEG")
        return buffer.getvalue()

    for start in range(0, len(poses), 3):
        scenes = [{"frames": [frame() for _ in p], "cameras": p} for p in poses[start : start + 3]]
        tfrecords.write(folder / f"{start:03}-of-900.tfrecord", scenes)
    return folder


@pytest.fixture(scope="module")
def gqn(tmp_path_factory):
    poses = np.random.default_rng(0).normal(size=(9, 5, 5))
    return write_gqn(tmp_path_factory.mktemp("gqn") / "it's [1]", poses)


@pytest.mark.parametrize(
    ("data", "encoding", "size", "subset"),
    [
        ("scenes", "camera", 32, ()),
        ("scenes", "authors", 20, (3, 2)),
        ("scenes", "appendix", 48, ()),
        ("scenes", "pose", 32, (4, 0)),
        ("scenes", "given", 32, ()),
        ("gqn", "gqn", 64, ()),
        ("gqn", "gqn", 32, (4, 3, 7)),
    ],
)
def test_the_graph_reads_the_views_that_python_does(request, data, encoding, size, subset):
    source = find_scenes(request.getfixturevalue(data)).open("train", *subset)
    scenes = [scene.resized(size) for scene in source]
    vectors = np.array([scene.encoded_viewpoints(encoding) for scene in scenes])
    count, seen = vectors.shape[1], []
    for example in take(SceneExamples(source, encoding, size, 6, (1, 2)), range(len(source))):
        gaps = np.abs(vectors[:, :, None] - example["viewpoints"]).max(-1)
        seen.append(gaps.min(1).max(1).argmin())
        views = gaps[seen[-1]].argmin(0)
        assert sorted(views[:count]) == list(range(count))  # Only then do views repeat.
        np.testing.assert_allclose(example["viewpoints"], vectors[seen[-1], views], atol=1e-5)
        assert np.abs(255 * example["images"] - scenes[seen[-1]].images[views]).mean() < 0.3
    assert sorted(seen) == list(range(len(source)))


def test_the_graph_reads_the_shapes_that_python_does(shapes):
    source = ShapeRecords(shapes)
    stored = [source.read(index, resolutions=[16]) for index in range(len(source))]
    pictures = np.array([images.flatten(shape.images) for shape in stored]) / 255
    for example in take(ShapeExamples(source, 16), range(6)):
        errors = np.abs(pictures - example["images"]).max((2, 3, 4))
        index, view = np.unravel_index(errors.argmin(), errors.shape)
        camera = stored[index].cameras[view]
        assert errors.min() < 0.003
        assert (example["occupancy"] != frustum_cells(stored[index].grids[16], camera)).sum() < 3
        angles = [camera.elevation, camera.fov, camera.roll]
        np.testing.assert_allclose(example["angles"], angles, atol=1e-3)


def test_no_python_stands_between_the_records_and_a_batch(scenes, gqn, shapes):
    for examples in (
        SceneExamples(open_scenes(scenes, "train", 4, 3), "authors", 16, 3, (1, 2)),
        SceneExamples(open_scenes(gqn), "gqn", 64, 3, (1, 2)),
        ShapeExamples(ShapeRecords(shapes), 16, augment=True),
    ):
        graph = tf.compat.v1.GraphDef.FromString(examples.batches(2)._as_serialized_graph().numpy())
        operations = {node.op for each in graph.library.function for node in each.node_def}
        assert {"TFRecordDatasetV2", "ParseExampleV2"} <= operations
        assert not [name for name in operations if "PyFunc" in name]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("flipped", "is corrupt. Download"),
        ("no picture", "is corrupt"),
        ("not a number", "has a camera that is not a number"),
    ],
)
def test_training_names_a_damaged_record(tmp_path, damage, message):
    poses = np.ones((5, 2, 5))
    poses[4] *= np.nan if damage == "not a number" else 1
    shard = write_gqn(tmp_path / "it's [é]", poses) / "003-of-900.tfrecord"
    if damage == "flipped":
        shard.write_bytes(shard.read_bytes()[:-9] + b"damage!!!")
    elif damage == "no picture":
        first = dict(tfrecords.RecordFiles([shard])[0])
        tfrecords.write(shard, [first, {**first, "frames": [b"text"] * 2}])
    examples = SceneExamples(open_scenes(shard.parent), "gqn", 64, 2, (1, 1))
    with pytest.raises(UserError) as refusal, user_errors_of_graphs():
        take(examples, range(5))
    assert str(refusal.value).startswith(f"Record 2 of {shard} {message}")


def test_the_gqn_presets_sample_their_scenes_from_all_files(gqn):
    def names(seed):
        return [scene.name for scene in find_scenes(gqn).open("train", 3, 0, seed)]

    assert all(mulmon_tf.PRESETS[name].data.sample_scenes for name in ("jaco", "shep7"))
    assert names(0) == names(0) != names(1)
    assert len({name for seed in range(12) for name in names(seed)}) == 9


def test_a_sample_of_many_files_indexes_only_some(tmp_path):
    folder = write_gqn(tmp_path / "many", np.ones((120, 1, 5)))
    first, second = (
        find_scenes(folder).open("train", 5, 0, seed).source.records for seed in (0, 1)
    )
    assert len(first.paths) == 32
    assert first.paths != second.paths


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

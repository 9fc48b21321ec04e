"""Builds that meet another writer, a fault or a damaged shard."""

import errno
import os
import shutil

import pytest
import tensorflow as tf
import trimesh

from data_pipelines import ShapeSettings, convert_shapes
from data_pipelines.records import builder, manifest
from data_pipelines.records.sources import Sources
from run_harness import UserError
from run_harness.storage import files


def record(split, item):
    if item % 40 == 7:
        return builder.Skipped(f"{item}", "unlucky")
    return {"name": [f"{split} {item}".encode()], "category": [b"%d" % (item // 50)]}


def build(out, make=record, seed=0, train=120, **job):
    plan, items = {"kind": "scenes", "seed": seed}, {"train": range(train), "test": range(1)}
    return builder.build(out, plan, items, make, builder.Job(**{"workers": 1, **job}))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_tensorflow_reads_our_shards(tmp_path):
    build(tmp_path)
    found = tf.data.TFRecordDataset(str(tmp_path / "train-00002.tfrecord"))
    examples = [tf.train.Example.FromString(each.numpy()) for each in found]
    assert [each.features.feature["name"].bytes_list.value[0] for each in examples] == [
        b"train %d" % item for item in range(100, 120)
    ]


def test_a_build_with_no_shard_yet_admits_only_the_rest_of_its_array(tmp_path):
    out = tmp_path / "shared"

    def with_rivals(split, item):
        if item == 0 and split == "train":
            for rival in ({"seed": 1, "shard_index": 1, "shard_count": 2}, {"shard_count": 2}, {}):
                with pytest.raises(UserError, match="Another job"):
                    build(out, **rival)
            with pytest.raises(UserError, match="Another job"), files.new_folder(out):
                pass
            assert build(out, shard_index=1, shard_count=2) is None
        return record(split, item)

    build(out, with_rivals, shard_count=2)
    build(tmp_path / "alone")
    assert contents(out) == contents(tmp_path / "alone")


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped", "removed"])
def test_building_again_mends_a_shard_as_the_error_says(tmp_path, damage, copied):
    build(tmp_path)
    whole, shard = contents(tmp_path), tmp_path / "train-00001.tfrecord"
    content = bytearray(whole[shard.name])
    content[20] ^= damage == "flipped"
    shard.write_bytes(content[: {"cut": -9, "emptied": 0}.get(damage)])
    if damage == "removed":
        shard.unlink()
    if copied:
        shutil.rmtree(tmp_path / manifest.BUILD_FOLDER)
    with pytest.raises(UserError, match=f"{shard.name}.* Run the command that built"):
        list(manifest.open_split(tmp_path, "train"))
    for other in ({"seed": 1}, {"train": 121}):
        with pytest.raises(UserError, match="another dataset"):
            build(tmp_path, **other)
    made = []
    build(tmp_path, lambda split, item: made.append(item) or record(split, item))
    assert (made, contents(tmp_path)) == (list(range(50, 100)), whole)


@pytest.mark.parametrize(
    ("error", "message", "kept"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "00001.tfrecord could not be", True),
        (builder.TerminatedWorkerError(), "fewer --workers", True),
        (UserError("A bad source."), "bad source", False),
    ],
)
def test_a_fault_keeps_the_whole_shards_and_bad_input_none(tmp_path, error, message, kept):
    def failing(split, item):
        if item == 60:
            raise error
        return record(split, item)

    with pytest.raises(UserError, match=message):
        build(tmp_path / "out", failing)
    assert [path.name for path in tmp_path.glob("out/*tfrecord")] == ["train-00000.tfrecord"] * kept
    assert (tmp_path / "out").exists() == kept


def test_a_resumed_build_makes_again_the_shards_whose_sources_changed(tmp_path):
    (root := tmp_path / "sources").mkdir()
    paths, made = [root / f"{number}.txt" for number in range(120)], []
    for path in paths:
        path.write_text("old")

    def make(split, path):
        made.append(path)
        if len(made) == 110:
            raise KeyboardInterrupt
        return {"name": [path.read_bytes()]}

    def build_from_files():
        sources = Sources(root, lambda path: [path])
        job = builder.Job(workers=1)
        builder.build(
            tmp_path / "out", {"kind": "scenes"}, {"train": paths}, make, job, False, sources
        )

    with pytest.raises(KeyboardInterrupt):
        build_from_files()
    paths[3].write_text("new")
    os.utime(paths[3], (0, 0))
    build_from_files()
    assert made[110:] == paths[:50] + paths[100:]
    assert manifest.open_split(tmp_path / "out", "train")[3]["name"] == [b"new"]
    build_from_files()
    assert len(made) == 180


def test_an_edited_mesh_or_material_gives_the_dataset_of_a_fresh_build(tmp_path):
    (folder := tmp_path / "meshes/box").mkdir(parents=True)
    settings = ShapeSettings(train=1, validation=0, test=0, views=1, resolutions=(8,))
    box, built = "mtllib a.mtl\nusemtl a\n" + trimesh.creation.box().export(file_type="obj"), []
    for number, (mesh, color) in enumerate(
        [(box, "1 0 0"), (box, "0 0.5 1"), (box.replace("v 0.5", "v 2.25"), "0 0.5 1")]
    ):
        if number != 1:
            (folder / "a.obj").write_text(mesh)
        (folder / "a.mtl").write_text(f"newmtl a\nKd {color}\n")
        for out in ("again", f"fresh-{number}"):
            convert_shapes(folder.parent, tmp_path / out, settings, builder.Job(workers=1))
        built.append(contents(tmp_path / "again"))
        assert built[-1] == contents(tmp_path / f"fresh-{number}")
    assert len({each["train-00000.tfrecord"] for each in built}) == 3


def test_a_finished_dataset_is_kept_if_it_is_copied_or_a_source_is_ruined(tmp_path, caplog):
    (folder := tmp_path / "meshes/box").mkdir(parents=True)
    trimesh.creation.box().export(folder / "a.stl")
    settings = ShapeSettings(train=1, validation=0, test=0, views=1, resolutions=(8,))
    arguments = folder.parent, tmp_path / "out", settings, builder.Job(workers=1)
    convert_shapes(*arguments)
    whole = contents(tmp_path / "out")
    shutil.rmtree(tmp_path / "out" / manifest.BUILD_FOLDER)
    convert_shapes(*arguments)
    assert "is built already" in caplog.text
    (folder / "a.stl").write_text("ruined")
    with pytest.raises(UserError, match="box/a can no longer be used"):
        convert_shapes(*arguments)
    assert contents(tmp_path / "out") == whole

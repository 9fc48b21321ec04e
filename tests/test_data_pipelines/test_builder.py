"""Builds that meet another writer, a fault or a damaged shard."""

import errno
import os
import shutil

import pytest
import tensorflow as tf

from data_pipelines.records import builder, manifest
from run_harness import UserError, files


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

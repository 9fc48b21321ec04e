import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage, special

from data_pipelines import images, segmentation
from data_pipelines.segmentation import edges, layers, regions, weights
from data_pipelines.segmentation.prompt import Prompt
from run_harness.errors import UserError

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def network():
    try:
        return weights.load()
    except segmentation.Unavailable as error:
        # The full check, which has the reference data, must not pass without the weights.
        (pytest.fail if "REFERENCE_DATA" in os.environ else pytest.skip)(str(error))


@pytest.fixture
def first_use(monkeypatch):
    """Forgets, for one test, whether the weights could be loaded."""
    fresh = functools.cache(weights._first_attempt.__wrapped__)
    monkeypatch.setattr(weights, "_first_attempt", fresh)


def room(height, width):
    """A grainy floor under a wall."""
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 60, (height, width)), (1, 4))
    is_wall = np.arange(height)[:, None, None] < height // 3
    picture = np.where(is_wall, (190, 185, 180), (150, 110, 80) + grain[..., None])
    return picture.clip(0, 255).astype(np.uint8)


def paste(picture, path, side, corner):
    """Returns the picture with a cut-out on it, and the cut-out's mask."""
    cut = Image.open(path).convert("RGBA")
    cut = cut.crop(cut.getchannel("A").getbbox())
    cut = cut.resize(tuple(length * side // max(cut.size) for length in cut.size))
    layer = Image.new("RGBA", picture.shape[1::-1])
    layer.paste(cut, corner)
    pasted = Image.alpha_composite(Image.fromarray(picture).convert("RGBA"), layer)
    return np.asarray(pasted.convert("RGB")), np.asarray(layer)[..., 3] > 127


@pytest.fixture(scope="module")
def two_balls(network):
    """The embedding of a wide picture, and the masks of the balls in it."""
    picture, (y, x) = room(200, 360), np.mgrid[:200, :360]
    masks = [np.hypot(x - 80, y - 130) < 45, np.hypot(x - 270, y - 110) < 35]
    picture[masks[0]], picture[masks[1]] = (30, 60, 200), (40, 190, 60)
    return segmentation.embed(picture, 256), masks


@pytest.mark.parametrize(
    "prompts",
    [
        {"boxes": [(35, 85, 125, 175), (235, 75, 305, 145)]},
        {"points": [[(80, 130)], [(270, 110)]]},
        {"points": [[(80, 130), (270, 110)]] * 2, "labels": [(1, 0), (0, 1)]},
        {"points": [[(80, 130), (270, 110)]] * 2, "labels": [(1, -1), (-1, 1)]},
        {"points": [[(80, 130)], [(270, 110)]], "boxes": [(30, 80, 130, 180), (230, 70, 310, 150)]},
    ],
)
def test_each_prompt_gives_its_object(two_balls, prompts):
    embedding, truths = two_balls
    masks = segmentation.segment(embedding, **prompts)
    assert masks.logits.shape == (2, 4, 64, 64)
    for prompt, truth in enumerate(truths):
        best = masks.ious[prompt].argmax()
        assert regions.iou(masks.enlarged(prompt, best) > 0, truth) > 0.9
        assert min(masks.ious[prompt, best], masks.stability[prompt, best]) > 0.8


def test_outputs_match_those_of_the_transformers_library(network):
    """The fixture is from `Sam2Model` of transformers 5.27.1, with the same weights, at 448²."""
    y, x = np.mgrid[:448, :448]
    picture = np.uint8(np.dstack([x * 0.4, y * 0.3, 100 + 50 * np.sin(x / 9)]))
    picture[np.hypot(x - 150, y - 260) < 90], picture[100:200, 280:400] = (
        (220, 40, 30),
        (20, 200, 90),
    )
    embedding = segmentation.embed(picture)
    point = segmentation.segment(embedding, [[(150, 260)]])
    box = segmentation.segment(embedding, boxes=[(280, 100, 400, 200)])
    expected = json.loads((ROOT / "tests/fixtures/sam.json").read_text())
    logits = np.r_[point.logits[0, 1:], box.logits[0, :1]][:, 8::16, 8::16]
    np.testing.assert_allclose(logits.reshape(4, -1), expected["logits"], atol=0.06)
    np.testing.assert_allclose([*point.ious[0, 1:], box.ious[0, 0]], expected["ious"], atol=0.003)


def test_an_answer_does_not_depend_on_its_batch(two_balls):
    points = np.random.default_rng(0).uniform(0, 200, (6, 2, 2))
    together = segmentation.segment(two_balls[0], points)
    alone = segmentation.segment(two_balls[0], points[5:])
    np.testing.assert_allclose(together.logits[5:], alone.logits, atol=0.01)


@pytest.mark.parametrize(
    ("name", "shape", "side", "corner"),
    [
        ("car", (360, 640), 150, (420, 170)),
        ("car", (300, 310), 300, (5, 10)),
        ("chair", (640, 400), 450, (60, 120)),
    ],
    ids=["small and off centre", "filling the frame", "with gaps"],
)
def test_finds_the_whole_object(network, name, shape, side, corner):
    picture, truth = paste(room(*shape), ROOT / f"voxel_ige/samples/{name}.png", side, corner)
    alpha, confidence = segmentation.find_object(picture)
    assert (alpha.dtype, alpha.shape) == (np.uint8, shape)
    assert regions.iou(alpha > 127, truth) > 0.9
    assert 0.45 < confidence <= 1


def test_prefers_an_object_to_the_sheet_under_it(network, reference):
    floor = Image.fromarray(room(360, 480))
    ImageDraw.Draw(floor).polygon([(40, 290), (150, 170), (440, 190), (370, 340)], (245, 245, 240))
    picture, truth = paste(np.asarray(floor), reference / "photos/duck.png", 170, (170, 110))
    assert regions.iou(segmentation.find_object(picture).alpha > 127, truth) > 0.9


@pytest.mark.parametrize(
    "prompt", [Prompt(point=(0.82, 0.62)), Prompt(box=(0.7, 0.42, 0.95, 0.76))]
)
def test_a_prompt_chooses_the_smaller_of_two_objects(network, reference, prompt):
    picture, _ = paste(room(360, 480), reference / "photos/stool.png", 300, (80, 30))
    picture, truth = paste(picture, reference / "photos/duck.png", 110, (340, 156))
    assert regions.iou(segmentation.find_object(picture, prompt).alpha > 127, truth) > 0.9


def test_keeps_the_gaps_between_a_stools_legs(network, reference):
    picture, truth = paste(room(480, 400), reference / "photos/stool.png", 400, (50, 40))
    found = segmentation.find_object(picture).alpha > 127
    assert regions.iou(found, truth) > 0.9
    assert found[ndimage.binary_fill_holes(truth) & ~truth].mean() < 0.3


@pytest.mark.parametrize(
    ("name", "on", "off"),
    [
        ("cup", [(0.48, 0.3), (0.2, 0.6), (0.6, 0.7)], [(0.9, 0.5), (0.05, 0.1)]),
        ("bag", [(0.2, 0.6), (0.75, 0.6)], [(0.1, 0.1), (0.9, 0.1)]),
        ("teddy", [(0.5, 0.55), (0.4, 0.2)], [(0.85, 0.5), (0.5, 0.9)]),
    ],
)
def test_takes_what_belongs_together_from_a_real_photo(network, reference, name, on, off):
    picture = np.asarray(Image.open(reference / f"photos/{name}.jpg"))
    columns, rows = (np.array(on + off) * picture.shape[1::-1]).astype(int).T
    inside = segmentation.find_object(picture).alpha[rows, columns] > 127
    assert inside.tolist() == [True] * len(on) + [False] * len(off)


@pytest.mark.parametrize("picture", [room(240, 320), room(1, 1), room(3, 900)], ids=np.shape)
def test_doubts_a_picture_of_nothing(network, picture):
    alpha, confidence = segmentation.find_object(picture)
    assert alpha.shape == picture.shape[:2]
    assert 0 <= confidence < 0.45


def test_colour_mends_a_coarse_edge_and_opens_a_doubtful_hole_but_not_a_print():
    y, x = np.mgrid[:400, :400]
    radius, printed = np.hypot(x - 200, y - 200), np.hypot(x - 300, y - 200) < 15
    ring = (radius > 50) & (radius < 150)
    picture = np.where((ring & ~printed)[..., None], np.uint8([200, 30, 30]), np.uint8(240))
    logits = np.where(radius < 50, 0.5, (156 - radius) / 4).clip(-4, 4).astype(np.float32)
    alpha = edges.matte(picture, logits[4::8, 4::8].copy())
    assert regions.iou(logits > 0, ring) < 0.85
    assert regions.iou(alpha > 127, ring) > 0.98
    assert alpha[printed].min() == 255
    assert not (alpha % 255)[(np.abs(radius - 50) > 3) & (np.abs(radius - 150) > 3)].any()


def test_layers_match_their_definitions():
    x = np.random.default_rng(0).normal(0, 2, (3, 5, 8)).astype(np.float32)
    np.testing.assert_allclose(layers.gelu(x), x * special.ndtr(x), atol=5e-4)
    heads = [special.softmax(h @ h.swapaxes(1, 2) / 2, -1) @ h for h in np.split(x, 2, -1)]
    np.testing.assert_allclose(layers.attend(x, x, x, 2), np.concatenate(heads, -1), atol=1e-5)


def test_positions_are_stretched_as_pytorch_does():
    torch = pytest.importorskip("torch")
    code, stretch = np.random.default_rng(0).normal(size=(7, 7)), images.pytorch_bicubic(7, 24)
    expected = torch.nn.functional.interpolate(torch.tensor(code)[None, None], 24, mode="bicubic")
    np.testing.assert_allclose(stretch @ code @ stretch.T, expected[0, 0].numpy(), atol=1e-9)


@pytest.mark.parametrize(
    ("prompts", "words"),
    [
        ({}, "at least one"),
        ({"points": [(1, 2)]}, "points must"),
        ({"boxes": (1, 2, 3, 4)}, "boxes must"),
        ({"points": [[(1, 2)]], "labels": [[2]]}, "labels must"),
        ({"points": [[(1, 2)]], "boxes": [(1, 2, 3, 4)] * 2}, "as many boxes"),
    ],
)
def test_refuses_malformed_prompts(two_balls, prompts, words):
    with pytest.raises(UserError, match=words):
        segmentation.segment(two_balls[0], **prompts)


def test_refuses_what_cannot_be_embedded():
    with pytest.raises(UserError, match="uint8"):
        segmentation.find_object(np.zeros((8, 8, 4), np.uint8))
    with pytest.raises(UserError, match="multiple of 32"):
        segmentation.embed(room(8, 8), 100)


def test_missing_weights_are_asked_for_once(first_use, monkeypatch):
    asked = []

    def unreachable(*file, **_):
        asked.append(file)
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    for _ in range(2):
        with pytest.raises(
            segmentation.Unavailable, match=r"sam2\.1-hiera-tiny.*no route.*HF_HOME"
        ):
            segmentation.find_object(room(8, 8))
    assert len(asked) == 1


def test_a_damaged_file_is_unavailable(first_use, monkeypatch, tmp_path):
    (damaged := tmp_path / "model.safetensors").write_bytes(b"half a download")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: str(damaged))
    with pytest.raises(segmentation.Unavailable, match="could not be loaded"):
        weights.load()


def test_cached_weights_need_no_network(network, first_use, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert len(weights.load().weights) == len(network.weights) > 200


def test_importing_is_light():
    script = """
import sys
from data_pipelines import segmentation
assert "scipy" not in sys.modules
assert all(getattr(segmentation, name).__doc__ for name in segmentation.__all__)
assert not {"tensorflow", "torch", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)

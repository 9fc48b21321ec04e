"""Cutting an object out, and framing it."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

from data_pipelines import Cameras, images, segmentation
from data_pipelines.geometry import solids
from data_pipelines.geometry.fields import Field, Frustum
from data_pipelines.rendering.shading import Renderer
from data_pipelines.shapes.shape import SPAN
from run_harness import UserError
from voxel_ige.photo import framing, inputs, masks, outlines, posed_views, symmetry


def cut(height=90, width=120, top=20, left=30, color=(200, 40, 40)):
    picture = np.zeros((height, width, 4), np.uint8)
    picture[top : top + 40, left : left + 30] = *color, 255
    return picture


def shown(picture, mask=None):
    return framing.centred(masks.cut_out(picture, mask), SPAN, 128).shown.astype(int)


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_):
        raise segmentation.Unavailable("The weights are missing.")

    monkeypatch.setattr(segmentation, "find_object", refuse, raising=False)


def test_a_fading_object_that_the_segmenter_misses_is_cut_out_with_a_warning(monkeypatch):
    blank = segmentation.Found(np.zeros((90, 120), np.uint8), 0.0)
    monkeypatch.setattr(segmentation, "find_object", lambda *_: blank, raising=False)
    radii = np.hypot(*(np.indices((90, 120)) - np.reshape([45, 60], (2, 1, 1))))
    cutout = masks.cut_out(
        np.uint8(255 - 120 * np.exp(-((radii / 16) ** 2)))[..., None].repeat(3, -1)
    )
    assert (cutout.source, "fades" in cutout.warnings[0]) == ("plain background", True)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 300), st.integers(1, 300))
def test_framing_follows_the_object_in_a_picture_of_any_shape(top, left, below, right):
    moved = cut(top + 40 + below, left + 30 + right, top, left)
    np.testing.assert_array_equal(shown(moved), shown(cut()))


def test_the_outline_spans_the_picture_as_in_training():
    rows, columns = np.nonzero(shown(cut())[..., 1] < 150)
    assert np.hypot(np.ptp(rows) + 1, np.ptp(columns) + 1) == pytest.approx(128 * SPAN, abs=1.5)


@pytest.mark.parametrize("opacity", [3, 40, 255])
def test_stray_pixels_do_not_count(opacity):
    picture = cut()
    picture[2, 117] = picture[88, 1] = 0, 0, 0, opacity
    np.testing.assert_array_equal(shown(picture), shown(cut()))


def test_a_small_piece_beside_the_object_counts():
    picture = cut()
    picture[62:66, 40:43] = 255
    assert masks.cut_out(picture).pixels.shape[:2] == (46, 30)


def test_a_white_object_keeps_its_outline():
    picture = cut(128, 128, 44, 49, (255, 255, 255))
    cutout = masks.cut_out(picture)
    for framed in (framing.centred(cutout, SPAN, 128), framing.in_place(picture, cutout, 128)):
        assert framed.shown[64, 64, 0] < 230
        assert framed.shown[2, 2, 0] == 255


def test_integer_pictures_are_read_by_their_type():
    np.testing.assert_array_equal(images.to_bytes(cut().astype(np.uint16) * 257), cut())
    with pytest.raises(UserError, match="int64"):
        images.to_bytes(cut().astype(np.int64))


def test_a_mask_may_be_of_any_kind_and_scale(tmp_path):
    photo = np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)
    inside = cut()[..., 3] > 0
    expected = shown(np.dstack([photo, cut()[..., 3]]))
    kinds = [inside, inside.astype(np.uint8), inside.astype(np.uint16) * 2, cut(), cut()[..., 3]]
    for number, mask in enumerate([*kinds, inside.repeat(2, 0).repeat(2, 1)]):
        Image.fromarray(mask).save(path := tmp_path / f"{number}.png")
        for source in (mask, path):
            assert np.abs(shown(photo, masks.read(source)) - expected).mean() < 1
    for mask, cause in ((inside.T, "Match them"), (inside & False, "empty")):
        with pytest.raises(UserError, match=cause):
            masks.cut_out(photo, masks.read(mask))


def test_doubtful_masks_say_why(offline):
    assert masks.cut_out(images.flatten(cut())).warnings == ()
    assert "cuts the object off" in masks.cut_out(cut(left=0)).warnings[0]


def test_a_photo_that_needs_the_segmenter_is_refused_without_it(offline):
    with pytest.raises(UserError, match=r"weights are missing.*--mask"):
        masks.cut_out(images.flatten(cut(color=(140, 140, 140)), 120))


def test_a_long_picture_takes_little_memory(offline):
    picture = np.full((100, 60_000, 3), 255, np.uint8)
    picture[40:60, 100:59_900] = 0
    tracemalloc.start()
    framed = shown(picture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (framed.shape, framed.min() < 255, peak < 300e6) == ((128, 128, 3), True, True)


def test_a_legal_picture_gets_no_warning_of_a_bomb(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 90 * 100)
    with warnings.catch_warnings(action="error"):
        assert images.read(images.encode_png(cut()), "it").shape == (90, 120, 4)


def test_the_outline_carves_the_grid_and_rescues_a_thin_leg():
    alpha = np.zeros((128, 128), np.uint8)
    alpha[20:60, 20:100] = alpha[60:110, 30:34] = 255
    logits = np.full((32, 32, 32), -6.0, np.float32)
    logits[4:15, :, 10:20] = 5
    logits[15:, 7:9, 14:16] = -2
    full = outlines.fitted(logits, outlines.distances(alpha, 32)) > 0
    assert not full[:, 27:].any()
    assert full[16:27, 7:9, 14:16].all()
    assert not full[17:, :, :11].any()


def test_a_mirror_plane_is_found_and_mends_the_far_side():
    lattice, normal = Field.empty([-0.5] * 3, [0.5] * 3, 1 / 40), np.array([0.6, 0.8, 0])
    points = lattice.points(np.moveaxis(np.indices((40,) * 3), 0, -1)) - 0.05 * normal
    across, along = np.abs(points @ normal), points @ [0.8, -0.6, 0]
    wedge = lattice.holding(
        60
        * np.minimum(0.15 + 0.4 * along - across, 0.25 - along).clip(
            None, 0.2 - np.abs(points[..., 2])
        )
    )
    plane = symmetry.mirror_plane(wedge)
    np.testing.assert_allclose(plane * np.sign(plane[0]), [*normal, -0.05], atol=0.03)
    frustum = Frustum.round_origin(Cameras.orbit(10, 20, 2, 30))
    whole = frustum.sample(wedge, 32)
    dent = (
        frustum.sample(
            lattice.holding(1.0 * (np.linalg.norm(points - 0.09 * normal, axis=-1) < 0.06)), 32
        )
        > 0.5
    )
    assert (symmetry.mended(np.where(dent, -1, whole), frustum, lattice)[dent] > 0).mean() > 0.8


def test_odd_alphas_and_ids(offline):
    screenshot = images.with_alpha(images.flatten(cut())).copy()
    screenshot[0, 0, 3] = 0
    assert masks.cut_out(screenshot).source == "plain background"
    faint = cut() // np.uint8([1, 1, 1, 3])
    faint[0, 0] = 255
    np.testing.assert_array_equal(shown(faint), shown(cut()))
    ids = np.uint8([[0, 1, 100, 255]])
    assert masks.read(ids).tolist() == [[0, 255, 255, 255]]


@pytest.mark.parametrize("elevation", [0, 3, 30])
def test_an_object_is_found_between_two_cameras_that_face_each_other(elevation):
    cameras = Cameras.orbit([30, 210], elevation, [1.5, 2.5], 50)
    chair = [solids.box([-0.2] * 3, [0.2, 0.2, 0]), solids.box([-0.2] * 3, [-0.15, 0.2, 0.3])]
    objects = [masks.cut_out(Renderer(chair).picture(cameras[v], 128)) for v in (0, 1)]
    assert np.linalg.norm(posed_views.meeting_point(objects, cameras)) < 0.25


def test_masks_may_lie_beside_their_pictures(tmp_path):
    for name in ("a.jpg", "a_mask.png"):
        (tmp_path / name).touch()
    pictures = inputs.find([tmp_path], tmp_path)
    assert inputs.masks_for(pictures, tmp_path) == [tmp_path / "a_mask.png"]
    assert inputs.masks_for(pictures, None) == [tmp_path / "a_mask.png"]


def test_each_picture_gets_its_own_mask(tmp_path):
    def touch(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return [tmp_path / name for name in names]

    pictures = touch("a.jpg", "a.png", "duck/IMG_1.jpg", "boot/IMG_1.jpg")
    expected = touch("masks/a.jpg.png", "masks/a.png")
    touch("masks/IMG_1.png")
    with pytest.raises(UserError, match=r"IMG_1\.png could be the mask of .*duck.* or of .*boot"):
        inputs.masks_for(pictures, tmp_path / "masks")
    expected += touch("masks/duck/IMG_1.png", "masks/boot/IMG_1.jpg.png")
    assert inputs.masks_for(pictures, tmp_path / "masks") == expected


def test_pictures_in_subfolders_are_named_and_twins_count_once(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    for name in ("a.HEIC", "a.jpg", "b.heic", "c.dng", "more/d.jpg"):
        (tmp_path / name).touch()
    assert [path.name for path in inputs.find([tmp_path])] == ["a.jpg", "b.heic", "c.dng"]
    assert f"{tmp_path / 'more'} are not read" in caplog.text


def test_a_sixteen_bit_mask_keeps_its_small_ids(tmp_path):
    Image.fromarray(np.uint16([[0, 7, 300]])).save(tmp_path / "mask.png")
    assert masks.read(tmp_path / "mask.png").tolist() == [[0, 255, 255]]

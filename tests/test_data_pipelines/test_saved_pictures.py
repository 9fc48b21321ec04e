"""Pictures, masks and videos as phones and editors save them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps
from scipy import ndimage

from data_pipelines import colors, images
from data_pipelines.formats import mask_files
from data_pipelines.formats.camera_files import picture_files, videos
from run_harness import UserError

SRGB = np.array([[200, 40, 30], [30, 170, 60], [40, 60, 200], [120, 120, 120]])
# Linear sRGB in other primaries, from SMPTE EG 432-1 and ITU-R BT.2087.
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
LINEAR = colors.srgb_to_linear(SRGB / 255)
P3 = np.uint8(255 * colors.linear_to_srgb(LINEAR @ TO_P3.T) + 0.5)


def quarters(four):
    return np.reshape(four, (2, 2, -1)).repeat(32, 0).repeat(48, 1)


def corners(picture):
    return picture[[4, 4, -5, -5], [4, -5, 4, -5]]


def display_p3():
    """An ICC profile with Display P3's colorants and the sRGB curve."""

    def fixed(kind, *numbers):
        return kind + struct.pack(f">{len(numbers)}i", *(round(65536 * n) for n in numbers))

    curve = fixed(b"para\0\0\0\0\0\3\0\0", 2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    places = {
        b"wtpt": (0.9642, 1, 0.8249),
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    tags = {name: fixed(b"XYZ \0\0\0\0", *xyz) for name, xyz in places.items()}
    tags |= dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], curve)
    table, body = struct.pack(">I", len(tags)), b""
    for name, tag in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(tag))
        body += tag
    header = struct.pack(">I4xI", 128 + len(table + body), 4 << 24) + b"mntrRGB XYZ "
    header = (header.ljust(36, b"\0") + b"acsp").ljust(68, b"\0") + fixed(b"", *places[b"wtpt"])
    return header.ljust(128, b"\0") + table + body


def save_heic(path, pixels, **options):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(path, quality=95, **options)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("suffix", [".jpg", ".jfif", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_a_colour_profile_is_converted(tmp_path, suffix):
    path = tmp_path / f"photo{suffix}"
    if suffix == ".heic":
        save_heic(path, quarters(P3), icc_profile=display_p3())
    else:
        Image.fromarray(quarters(P3)).save(
            path, icc_profile=display_p3(), **({} if suffix == ".tif" else {"quality": 95})
        )
    assert picture_files.pictures_in(tmp_path) == [path]
    np.testing.assert_allclose(corners(images.read(path)), SRGB, atol=8)


def test_a_profile_keeps_alpha_and_a_damaged_one_is_ignored(tmp_path):
    rgba = Image.fromarray(quarters(np.uint8(np.c_[P3, [255, 200, 100, 50]])))
    for profile, expected in ((display_p3(), SRGB), (b"junk", P3)):
        rgba.save(tmp_path / "a.png", icc_profile=profile)
        read = corners(images.read(tmp_path / "a.png"))
        np.testing.assert_allclose(read, np.c_[expected, [255, 200, 100, 50]], atol=3)


def test_a_portrait_heic_with_stated_primaries_under_another_name(tmp_path):
    space = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    stored = np.rot90(quarters(P3)).copy()
    save_heic(path := tmp_path / "a.jpg", stored, exif=exif(6).tobytes(), **space)
    assert images.size(path) == (64, 96, 1)
    np.testing.assert_allclose(corners(images.read(path)), SRGB, atol=8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}])
def test_a_tiff_is_turned_once(tmp_path, orientation, options):
    stored = Image.fromarray(quarters(np.uint8(SRGB)))
    for name in ("a.tif", "a.png"):
        stored.save(tmp_path / name, exif=exif(orientation), **options)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    assert images.size(tmp_path / "a.tif") == (64, 96, orientation)
    np.testing.assert_array_equal(images.read(tmp_path / "a.tif"), shown)
    np.testing.assert_array_equal(images.read(tmp_path / "a.tif", upright=False), stored)
    np.testing.assert_array_equal(images.oriented(np.asarray(stored), orientation), shown)
    np.testing.assert_array_equal(images.oriented(shown, orientation, inverse=True), stored)


def test_each_photo_counts_once_and_no_mask_counts(tmp_path):
    photos = ["a.JPG", "b.heic", "c.HEIC.jpg", "d.jpg", "d.png", "e.ppm", "f.dng", "face_mask.png"]
    others = ["a.HEIC", "a.dng", "c.HEIC", "a_mask.png", "d.jpg.png", "dynamic_mask_e.png"]
    for name in photos + others:
        (tmp_path / name).touch()
    assert [path.name for path in picture_files.pictures_in(tmp_path)] == photos
    for name, cause in (("f.dng", "DNG format"), ("d.jpg", "it is empty")):
        with pytest.raises(UserError, match=cause):
            images.read(tmp_path / name)


DISTANCE = np.hypot(*(np.indices((120, 160)) - np.reshape([60, 50], (2, 1, 1))))
DISC = DISTANCE < 30


def soft(width):
    return np.uint8(255 * np.clip(0.5 + (30 - DISTANCE) / width, 0, 1) + 0.5)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("hard.jpg", 255 * np.uint8(DISC)),
        ("soft.jpg", np.dstack([soft(4)] * 3)),
        ("red.jpg", np.uint8(DISC[..., None] * [255, 0, 0])),
        ("antialiased.png", soft(1)),
        ("feathered.png", soft(40)),
        ("deep.png", soft(3) * np.uint16(257)),
        ("cut-out.png", np.dstack([np.zeros((120, 160, 3), np.uint8), soft(3)])),
    ],
)
def test_a_soft_mask_is_one_object(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    ids = mask_files.object_ids(tmp_path / name)
    assert len(np.unique(ids)) == 2
    for inside in (ids > 0, mask_files.coverage(tmp_path / name) > 0.5):
        assert (inside != DISC).sum() < 0.04 * DISC.sum()


@pytest.mark.parametrize("ids", [[7, 300], [1, 2, 3], [60, 120, 180, 255], range(1, 256, 2)])
def test_every_id_of_a_label_map_is_kept(tmp_path, ids):
    grid = np.zeros(256, np.uint16 if max(ids) > 255 else np.uint8)
    grid[: 2 * len(ids) : 2] = list(ids)
    labels = grid.reshape(16, 16).repeat(3, 0).repeat(3, 1)
    Image.fromarray(labels).save(tmp_path / "a.png")
    np.testing.assert_array_equal(mask_files.object_ids(tmp_path / "a.png"), labels)
    np.testing.assert_array_equal(mask_files.coverage(tmp_path / "a.png"), labels > 0)


@pytest.mark.parametrize(("name", "blur"), [("a.jpg", 0), ("a.png", 1.5)])
def test_several_blended_ids_are_refused(tmp_path, name, blur):
    labels = np.uint8(250 * DISC + 120 * np.roll(DISC, 70, 1))
    Image.fromarray(ndimage.gaussian_filter(labels, blur)).save(tmp_path / name)
    with pytest.raises(UserError, match="blended"):
        mask_files.object_ids(tmp_path / name)


def write_video(path, frames, codec="libx264", start=0, prepare=lambda stream: None, damaged=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options={"crf": "5", "preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = (
            frames[0].width,
            frames[0].height,
            frames[0].format.name,
        )
        prepare(stream)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = start + number, Fraction(1, 10)
        for number, packet in enumerate(
            p for frame in [*frames, None] for p in stream.encode(frame)
        ):
            if number == damaged:
                packet.update(bytes(packet)[:4] + b"\xff" * (packet.size - 4))
            container.mux(packet)
    return path


def frame_of(pixels):
    return av.VideoFrame.from_ndarray(np.uint8(pixels), "rgb24").reformat(format="yuv420p")


def read_video(path, count=3):
    return {name: images.read(each) for name, each in videos.frames(path, count).items()}


def pq(light):
    power = (203 * light / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = 203 * light / 1000
    scene = shown * (shown @ [0.2627, 0.678, 0.0593])[:, None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


@pytest.mark.parametrize(("transfer", "encode"), [(16, pq), (18, hlg), (1, colors.linear_to_srgb)])
def test_hdr_and_wide_gamut_video_becomes_srgb(tmp_path, transfer, encode):
    def tag(stream):
        context = stream.codec_context
        context.color_primaries, context.colorspace, context.color_trc = 9, 9, transfer

    signal = encode(LINEAR @ TO_2020.T)
    luma = signal @ [0.2627, 0.678, 0.0593]
    chroma = (signal[:, [2, 0]] - luma[:, None]) / [1.8814, 1.4746]
    levels = quarters(np.c_[64 + 876 * luma, 512 + 896 * chroma].round().astype("<u2"))
    frame = av.VideoFrame(96, 64, "yuv444p10le")
    for plane, values in zip(frame.planes, np.moveaxis(levels, -1, 0), strict=True):
        plane.update(np.pad(values, [(0, 0), (0, plane.line_size // 2 - 96)]).tobytes())
    (picture,) = read_video(write_video(tmp_path / "a.mov", [frame], prepare=tag)).values()
    np.testing.assert_allclose(corners(picture), SRGB, atol=6)


def test_highlights_are_compressed_and_not_clipped():
    signal = np.uint16(65535 * pq(np.array([0.5, 1, 1.5, 2.5, 4.9])))[None, :, None].repeat(3, 2)
    assert (np.diff(colors.from_signal(signal, 9, colors.PQ)[0, :, 0].astype(int)) > 0).all()


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_shown_as_a_player_shows_it(tmp_path, degrees, mirrored):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = write_video(tmp_path / "a.mp4", [frame_of(quarters(SRGB))], prepare=tag)
    (picture,) = read_video(path).values()
    expected = np.rot90(quarters(SRGB), degrees // 90)[:, :: -1 if mirrored else 1]
    assert picture.shape[:2] == ((128, 64) if degrees % 180 else (64, 128))
    np.testing.assert_allclose(corners(picture), corners(expected), atol=8)


def ramp(count):
    return [frame_of(np.full((32, 32, 3), 8 * number)) for number in range(count)]


def test_frames_are_spread_over_what_the_edit_list_shows(tmp_path):
    pictures = read_video(write_video(tmp_path / "a.mov", ramp(30), start=-24), 6)
    assert list(pictures) == [videos.name_of(number) for number in range(6)]
    np.testing.assert_allclose(
        [each.mean() / 8 for each in pictures.values()], range(24, 30), atol=0.4
    )


def test_a_damaged_frame_costs_only_itself(tmp_path, caplog):
    def all_key_frames(stream):
        stream.codec_context.gop_size = 1

    path = write_video(tmp_path / "a.mp4", ramp(8), prepare=all_key_frames, damaged=3)
    pictures, kept = read_video(path, 8), [0, 1, 2, 4, 5, 6, 7]
    assert list(pictures) == list(map(videos.name_of, kept))
    np.testing.assert_allclose([each.mean() / 8 for each in pictures.values()], kept, atol=0.4)
    assert "skipped 1 of 8 frames (damaged)" in caplog.text

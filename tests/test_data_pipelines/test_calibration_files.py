"""Calibration files give the colour camera's lens, or are refused with the cause."""

import json

import numpy as np
import pytest

from data_pipelines.cameras import distortions
from data_pipelines.formats.camera_files import calibration_files
from run_harness import UserError

K = [517.3, 0, 318.6, 0, 516.5, 255.3, 0, 0, 1]
IR = [380.0, 0, 320, 0, 380, 240, 0, 0, 1]
D = [0.26, -0.95, -0.005, 0.002, 1.16]
FOUR = "517.3 516.5 318.6 255.3"
NAMED = {"fx": 517.3, "fy": 516.5, "cx": 318.6, "cy": 255.3}
OTHER = {"fx": 380, "fy": 380, "cx": 320, "cy": 240}
TERMS = dict(zip(["k1", "k2", "p1", "p2", "k3"], D, strict=True))
KALIBR = """cam{}:
  camera_model: pinhole
  intrinsics: [{}]
  distortion_model: radtan
  distortion_coeffs: [0, 0, 0, 0]
  resolution: [1280, 960]
  rostopic: /camera/{}/image_raw
"""
DOUBLED = "1034.6, 1033, 637.7, 511.1"


def lines(entries, pattern="{} = {}"):
    return "".join(pattern.format(*entry) + "\n" for entry in entries.items())


def read(folder, contents):
    for name, content in contents.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return calibration_files.read(calibration_files.find(folder))


@pytest.mark.parametrize(
    "contents",
    [
        {"calibration.txt": FOUR.replace(".", ",")},
        {"calibration.txt": FOUR.replace(".", ",").replace(" ", ";")},
        {"calibration.csv": "fx,fy,cx,cy\n" + FOUR.replace(" ", ",")},
        {"camera.txt": lines(NAMED).replace(".", ",")},
        {"camera.yaml": lines(NAMED, "{}: {}").replace(".", ",")},
        {"cam_K.txt": "517.3 0.02 318.6\n0 516.5 255.3\n0 0 1"},
        {"cam_K.txt": "517.3 0 318.6 0\n0 516.5 255.3 0\n0 0 1 0"},
        {"cam_ir.txt": "380 380 320 240", "camera_intrinsics.txt": FOUR},
        {"cam.json": OTHER, "colorIntrinsics.json": NAMED, "camera_notes.txt": "Taken on Monday."},
        {"calib.json": {"depth": {**OTHER, "k1": 0.3, "width": 848, "height": 480}, "rgb": NAMED}},
        {"calib.json": {"depthIntrinsics": IR, "intrinsics": K}},
        {"calib.json": {"cameras": [{"name": "infra1", "K": IR}, {"name": "color", "K": K}]}},
        {"calib.txt": lines(OTHER, "{}_d = {}") + lines(NAMED, "{}_rgb = {}")},
        {"calib.txt": "[IR]\n" + lines(OTHER) + "[Color]\n" + lines(NAMED)},
        {"calib.txt": "Depth camera:\n" + lines(OTHER) + "RGB camera:\n" + lines(NAMED)},
        {"camchain.yaml": KALIBR.format(0, DOUBLED, "rgb")},
        {
            "camchain.yaml": KALIBR.format(0, "9, 9, 9, 9", "ir")
            + KALIBR.format(1, DOUBLED, "color")
        },
    ],
)
def test_the_colour_camera_is_found(tmp_path, contents):
    lens = read(tmp_path, contents).lens(480, 640)
    np.testing.assert_allclose(lens.intrinsics, [517.3, 516.5, 319.1, 255.8])
    assert lens.is_pinhole


@pytest.mark.parametrize(
    "content",
    [
        {"camera_matrix": K, "dist_coeff": [D]},
        {"cameraMatrix": {"rows": 3, "data": K}, "distCoeffs": {"rows": 1, "data": D + [0] * 9}},
        {"mtx": K, "dist": D},
        {"intrinsics": NAMED, "distortion": TERMS},
        {"K_ir": IR, "D_ir": [0.1] * 5, "K_rgb": K, "D_rgb": D},
        {"K": K, "D": D, "P": IR, "distortion_model": "plumb_bob", "roi": {"width": 0}},
    ],
)
def test_each_spelling_of_opencvs_distortion(tmp_path, content):
    lens = read(tmp_path, {"calibration.json": content}).lens(480, 640)
    assert lens.distortion == distortions.brown([0.26, -0.95, 1.16], [-0.005, 0.002])
    assert lens.intrinsics[0] == 517.3


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"cam0.json": NAMED, "cam1.json": OTHER}, "different cameras"),
        ({"calib.json": {"left": NAMED, "right": OTHER}}, "left.*right.*different cameras"),
        ({"calib.txt": lines(NAMED) + lines(OTHER)}, "fx twice"),
        ({"depth_intrinsics.txt": FOUR}, "only a depth or infrared camera"),
        ({"calib.txt": "0.81 1.08 0.5 0.53"}, "fractions"),
        ({"calib.txt": "517.3 318.6 516.5 255.3"}, "implausible"),
        ({"calib.txt": "517,3,516,5,318,6,255,3"}, "implausible"),
        ({"calib.txt": FOUR + " 0.26 -0.95 1.16 -0.005 0.002"}, "k1 k2 p1 p2"),
        ({"calib.txt": "517.3 9 318.6\n0 516.5 255.3\n0 0 1"}, "skew"),
        ({"calib.yaml": f"K: {K}\nD: [0,26, -0,95, 0,0, 0,0]"}, "decimal commas"),
        ({"calib.json": {**NAMED, "skew": 9}}, "skew"),
        ({"calib.json": {**NAMED, "radial_distortion": [0.2, 0.1]}}, "radialdistortion"),
        ({"calib.json": {**NAMED, "k1": 0.1, "k4": 0.1}}, "distortion_model"),
        ({"calib.json": {**NAMED, "D": [*D, 0, 0, 0, 0.01, 0, 0, 0]}}, "thin-prism"),
        ({"calib.json": {**NAMED, "D": D, "model": "Inverse Brown Conrady"}}, "unknown lens"),
        ({"calib.json": {**NAMED, "K": IR}}, "two camera matrices"),
        ({"calib.json": {"K": K, "depth_scale": 1000, "DepthMapFactor": 5000}}, "two scales"),
        ({"settings.json": {"exposure": 3}}, "neither fx"),
    ],
)
def test_what_is_ambiguous_or_implausible_is_refused(tmp_path, contents, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, contents)


def test_the_depths_unit_comes_from_the_depth_cameras_file(tmp_path):
    contents = {"cam_rgb.json": NAMED, "cam_depth.json": {**OTHER, "depth_scale": 0.001}}
    assert read(tmp_path, contents).depth_scale == 0.001

"""OBJ files and their material libraries, as programs and people write them."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from mesh_files import (
    BLUE,
    GREEN,
    GREY,
    POLYGONS,
    QUARTERS,
    RED,
    VERTICES,
    WHITE,
    assert_is_prism,
    colors,
    corners,
    normals,
    read,
    words,
)
from PIL import Image

from data_pipelines.formats import meshes
from run_harness import UserError

PRISM = "".join(f"v {words(*each)}\n" for each in VERTICES) + "".join(
    f"f {words(*np.add(each, 1))}\n" for each in POLYGONS
)
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
MAPPED = TRIANGLE + "vt .25 .75\nvt .75 .75 0\nvt .25 .25\n"

SPELLINGS = {
    "plain": PRISM,
    "tabs and indents": PRISM.replace(" ", "\t").replace("\n", " \n \t"),
    "windows": PRISM.replace("\n", "\r\n").encode("utf-8-sig") + b"\x1a",
    "old mac": PRISM.replace("\n", "\r"),
    "utf-16": PRISM.encode("utf-16"),
    "code page": ("# Würfel\no Würfel\n" + PRISM).encode("cp1252"),
    "joined files": PRISM.replace("\nv 9 7 0", "\n\ufeffv 9 7 0"),
    "no last line feed": PRISM.strip(),
    "padded": PRISM + "\0\0\0",
    "comments": PRISM.replace("\n", " # 1 2 3\n#v 5 5 5 in C:\\\n"),
    "continued": PRISM.replace(" 7 ", " \\\r\n 7 "),
    "capitals": PRISM.upper(),
    "old keyword": PRISM.replace("f ", "fo "),
    "exponents": PRISM.replace("v 9 ", "v +.9E+01 "),
    "weights": PRISM.replace(" 0\n", " 0 0.5\n"),
    "other statements": "o a\ng\ns off\nvn -1.#IND 0 0\nvp 1 1\n" + PRISM + "l 1 2 3\np 1\nf 1 2\n",
    "faces first": PRISM[PRISM.index("f") :] + PRISM[: PRISM.index("f")],
    "unused vertex": PRISM + "v 1.#QNAN 99 99\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(tmp_path, spelling):
    assert_is_prism(read(tmp_path, "a.obj", SPELLINGS[spelling]))


@given(st.data())
def test_indices_count_either_way_in_any_form(tmp_path_factory, data):
    lines, points, expected = [], [], []
    for _ in range(data.draw(st.integers(1, 4))):
        for _ in range(data.draw(st.integers(3, 5))):
            points.append([len(points), *data.draw(st.tuples(st.floats(-9, 9), st.floats(-9, 9)))])
            lines += ["v {!r} {!r} {!r}".format(*points[-1]), "vt 0 0", "vn 0 0 1"]
        face = data.draw(st.permutations(range(len(points))))[:3]
        forms = st.sampled_from(["{}", "{}/1", "{}//-1", "{}/-2/1", "{}/", "{}//", "{}/1/"])
        numbers = [data.draw(st.sampled_from([i + 1, i - len(points)])) for i in face]
        lines += ["f " + " ".join(data.draw(forms).format(n) for n in numbers), "o next"]
        expected.append([points[i] for i in face])
    parts = read(tmp_path_factory.mktemp("obj"), "a.obj", "\n".join(lines))
    np.testing.assert_array_equal(corners(parts), expected)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(0, 99), st.booleans())
def test_a_skyline_is_covered_exactly_in_any_plane(tmp_path_factory, heights, seed, is_reversed):
    roof = [(x + side, height) for x, height in enumerate(heights) for side in (0, 1)]
    outline = np.roll([(0, 0), (len(heights), 0), *roof[::-1]], seed, 0)[
        :: -1 if is_reversed else 1
    ]
    frame, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))
    content = "".join(f"v {x} {y} {z}\n" for x, y, z in outline @ frame[:2] + 100)
    parts = read(
        tmp_path_factory.mktemp("obj"), "a.obj", f"{content}f {words(*range(-len(outline), 0))}"
    )
    areas = normals(parts) @ np.cross(*frame[:2]) * (-1 if is_reversed else 1)
    assert areas.min() > -1e-9
    assert areas.sum() == pytest.approx(sum(heights))


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (2, 1), (4, 0), (2, 4)], 6),  # A dart.
        (
            [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0), (1, 1), (1, 3), (3, 3), (3, 1), (1, 1)],
            12,
        ),  # A frame.
    ],
)
def test_concave_faces_from_any_first_corner(tmp_path, outline, area):
    for shift in range(len(outline)):
        content = "".join(f"v {x} {y} 0\n" for x, y in np.roll(outline, shift, 0))
        areas = normals(read(tmp_path, "a.obj", f"{content}f {words(*range(-len(outline), 0))}"))
        assert areas[:, 2].min() >= 0
        assert areas[:, 2].sum() == area


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\n", [RED, GREEN, BLUE]),
        ("v 0 0 0 255 0 0 255\nv 1 0 0 0 255 0 255\nv 0 1 0 0 0 255 9\n", [RED, GREEN, BLUE]),
        ("v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0 0 0 1\n", [RED, GREY, BLUE]),
        (TRIANGLE + "#MRGB ffff0000ff00ff00\n#MRGB ff0000ff\n", [RED, GREEN, BLUE]),
        ("usemtl m\nv 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0 0 0 1\n", [RED, GREEN, BLUE]),
        ("usemtl m\n" + TRIANGLE.replace("\n", " 1 1 1\n"), [GREEN] * 3),
    ],
)
def test_vertex_colours(tmp_path, content, expected):
    (tmp_path / "a.mtl").write_text("newmtl m\nKd 0 1 0")
    np.testing.assert_allclose(colors(read(tmp_path, "a.obj", content + "f 1 2 3")), [expected])


@pytest.mark.parametrize(
    "libraries",
    [
        "mtllib my one.mtl\nmtllib two.mtl",
        "mtllib my one.mtl two.mtl",
        'mtllib "my one.mtl" TWO.MTL',
    ],
)
def test_materials_from_several_libraries(tmp_path, libraries):
    (tmp_path / "my one.mtl").write_text(
        "newmtl Material #1\r\n\tKd 1 0 0 # red\r\nnewmtl Material #2\r\n\tkd\t0 255 0\r\n",
        "utf-8-sig",
    )
    (tmp_path / "two.mtl").write_bytes(b"newmtl wei\xdf\nKd 1\nnewmtl odd\nKd spectral a.rfl")
    names = [b"Material #1", b"Material #2 # comment", b"wei\xdf", b"odd", b"unknown", b""]
    faces = b"".join(b"usemtl " + name + b"\nf 1 2 3\n" for name in names)
    parts = read(tmp_path, "a.obj", f"{libraries}\n{TRIANGLE}f 1 2 3\n".encode() + faces)
    np.testing.assert_allclose(colors(parts)[:, 0], [GREY, RED, GREEN, WHITE, GREY, GREY, GREY])


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("maps/my wood.png", [RED, GREEN, BLUE]),
        ('"Maps\\My Wood.PNG"', [RED, GREEN, BLUE]),
        ("C:\\Users\\me\\maps\\my wood.png # moved", [RED, GREEN, BLUE]),
        ("-bm 0.5 -blendu off -mm 0 1 maps/my wood.png", [RED, GREEN, BLUE]),
        ("-o 0.5 maps/my wood.png", [GREEN, RED, WHITE]),
        ("-s 1 -1 1 maps/my wood.png", [BLUE, WHITE, RED]),
        ("-clamp on -o 0.5 -0.5 0 maps/my wood.png", [WHITE, WHITE, WHITE]),
    ],
)
def test_texture_names_and_options(tmp_path, statement, expected):
    (tmp_path / "looks/maps").mkdir(parents=True)
    Image.fromarray(QUARTERS).save(tmp_path / "looks/maps/my wood.png")
    (tmp_path / "looks/a.mtl").write_text(f"newmtl m\nKd .5 .5 .5\nmap_Kd {statement}\n")
    parts = read(tmp_path, "a.obj", f"mtllib looks\\a.mtl\n{MAPPED}f 1/-3 2/-2 3/-1")
    np.testing.assert_allclose(colors(parts), [expected])


def test_seams_and_faces_with_no_place_in_the_texture(tmp_path):
    Image.fromarray(QUARTERS).save(tmp_path / "a.tga")
    (tmp_path / "a.mtl").write_text("newmtl m\nKd .5 .5 .5\nmap_Kd a.tga\n")
    faces = "f 1/1/1 2/2/1 3/3/1\nf 1//1 2//2 3//3\nf 1/3 2/1 3/2\n"
    parts = read(tmp_path, "a.obj", f"mtllib renamed.mtl\nusemtl m\n{MAPPED}{faces}")
    expected = [[RED, GREEN, BLUE], [BLUE, RED, GREEN], np.full((3, 3), 0.5)]
    np.testing.assert_allclose(colors(parts), expected)


def test_the_root_decides_how_far_a_texture_may_lie(tmp_path):
    (folder := tmp_path / "models").mkdir()
    Image.fromarray(QUARTERS).save(tmp_path / "a.png")
    (folder / "a.mtl").write_text("newmtl m\nmap_Kd ../a.png\n")
    (alone,) = read(folder, "a.obj", f"mtllib a.mtl\nusemtl m\n{MAPPED}f 1/1 2/2 3/3")
    assert alone.texture is None
    np.testing.assert_array_equal(meshes.read(folder / "a.obj", tmp_path)[0].texture, QUARTERS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TRIANGLE + "f 0 1 2", "line 4.*no vertex 0.*count from 1"),
        (TRIANGLE + "f 1 2 3\nf -1 -2 -4\nv 1 1 1", "line 5.*no vertex -4"),
        ("# note\r\n\r\nv 0,5 0 0\r\n" + TRIANGLE + "f 1 2 3", "line 3: '0,5'.*decimal point"),
        (TRIANGLE + "f 1 - 2 3", "line 4: '-' is no number"),
        (TRIANGLE + "v 1 2\nf 1 2 3", "line 4: 3 numbers"),
        (TRIANGLE + "v\nf 1 2 3", "line 4: 3 numbers"),
        (TRIANGLE + "v 0 0 1.#INF\nf 1 2 4", "finite"),
        (TRIANGLE + "f 1 2 3\ncstype bspline\nsurf 0 1 0 1 1 2 3", "NURBS"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    ],
)
def test_the_cause_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"a\.obj.*{message}"):
        read(tmp_path, "a.obj", content)

"""OFF, PLY and STL files, in each form that their specifications and writers have."""

import re
import struct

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

from run_harness import UserError

TRIANGLE = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
FORMS = ("ascii", "binary_little_endian", "binary_big_endian")
CODES = {
    "char": "b",
    "uchar": "B",
    "uint8": "B",
    "short": "h",
    "ushort": "H",
    "int": "i",
    "uint32": "I",
    "int64": "q",
    "float": "f",
    "float64": "d",
}
XYZ = ["float x", "float y", "float z"]
RGB = ["uchar red", "uchar green", "uchar blue"]
CORNERS = "list uchar int vertex_indices"


def off(header="OFF\n16 10 24\n", vertex="{}\n", face="{}\n"):
    vertices = "".join(vertex.format(words(*each)) for each in VERTICES)
    return header + vertices + "".join(face.format(words(len(p), *p)) for p in POLYGONS)


def binary_off():
    vertices = b"".join(struct.pack(">7f", *each, 0, 1, 0, 1) for each in VERTICES)
    faces = [struct.pack(f">{len(p) + 1}i", len(p), *p) for p in POLYGONS]
    tails = [struct.pack(">i3f", 3, *RED)] + [bytes(4)] * 9
    return (
        b"COFF BINARY\n"
        + struct.pack(">3i", 16, 10, 0)
        + vertices
        + b"".join(map(bytes.__add__, faces, tails))
    )


OFF_SPELLINGS = {
    "plain": off(),
    "counts glued on": off("OFF16 10 0\n"),
    "counts on the first line": off("OFF 16 10 0\n"),
    "counts on three lines": off("OFF\n16\n10\n0\n"),
    "no count of edges": off("OFF\n16 10\n"),
    "no keyword": off("16 10 0\n"),
    "comments": off("# OFF 1 2\n\nOFF # 3\n# 4\n16 10 0\n\n", "\t{}#5\n", " {} # 6 6 6\n\n"),
    "windows": off().replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": off().encode("utf-16"),
    "one line": off().replace("\n", " "),
    "a number a line": off().replace(" ", "\n"),
    "edges listed": off() + "0 1\n1 2\n",
    "normals": off("NOFF\n16 10 0\n", "{} 0 0 1\n"),
    "texture places": off("STOFF\n16 10 0\n", "{} 0.5 0.5\n"),
    "dimension": off("nOFF\n3\n16 10 0\n"),
    "colour map": off("COFF\n16 10 0\n", "{} 7\n", "{} 12\n"),
}


@pytest.mark.parametrize("spelling", OFF_SPELLINGS)
def test_off_spellings(tmp_path, spelling):
    parts = read(tmp_path, "a.off", OFF_SPELLINGS[spelling])
    assert_is_prism(parts)
    assert (colors(parts) == GREY).all()


@pytest.mark.parametrize(
    ("keyword", "vertex", "face"),
    [
        ("OFF", "", "255 51 0"),
        ("OFF", "", "255 51 0 128"),
        ("OFF", "", "1 0.2 0"),
        ("OFF", "", "1.0 0.2 0.0 1.0"),
        ("OFF", "255 51 0", ""),
        ("COFF", "255 51 0 255", ""),
        ("COFF", "1 .2 0", ""),
        ("COFF", "\n1 .2 0 1", ""),
        ("COFF", "0 0 255 255", "255 51 0"),
        ("CNOFF", "0 0 1 255 51 0 255", ""),
        ("NCOFF", "255 51 0 255 0 0 1", ""),
        ("STCNOFF", "0 -1 0 1 .2 0 1 .5 .5", ""),
        ("C4OFF", "1 1 .2 0 1", ""),
    ],
)
def test_off_colours(tmp_path, keyword, vertex, face):
    parts = read(
        tmp_path, "a.off", off(f"{keyword}\n16 10 0\n", f"{{}} {vertex}\n", f"{{}} {face}\n")
    )
    assert_is_prism(parts)
    np.testing.assert_allclose(colors(parts), np.broadcast_to([1, 0.2, 0], (28, 3, 3)))


def test_each_off_face_has_its_own_kind_of_colour(tmp_path):
    tails = ["255 0 0", "", "0.0 1.0 0.0 1.0", "1 1 1", "4"]
    content = "4OFF 3 5 0\n0 0 0 2\n2 0 0 2\n0 3 0 3\n" + "".join(f"3 0 1 2 {t}\n" for t in tails)
    parts = read(tmp_path, "a.off", content)
    np.testing.assert_allclose(colors(parts)[:, 0], [RED, GREY, GREEN, [1 / 255] * 3, GREY])
    np.testing.assert_array_equal(corners(parts)[0], TRIANGLE)


def test_binary_off(tmp_path):
    parts = read(tmp_path, "a.off", binary_off())
    assert_is_prism(parts)
    np.testing.assert_array_equal(colors(parts)[:, 0], [RED] * 6 + [GREEN] * 22)


def ply(form, *elements, notes=(), newline="\n"):
    """Writes elements, each a name, its properties and its records."""
    header, body = ["ply", f"format {form} 1.0", *notes], b""
    for name, properties, rows in elements:
        header += [f"element {name} {len(rows)}", *(f"property {each}" for each in properties)]
        for row in rows:
            codes, numbers = "", []
            for stated, value in zip(map(str.split, properties), row, strict=True):
                is_list = stated[0] == "list"
                codes += (
                    CODES[stated[1]] + CODES[stated[2]] * len(value)
                    if is_list
                    else CODES[stated[0]]
                )
                numbers += [len(value), *value] if is_list else [value]
            order = ">" if "big" in form else "<"
            body += (
                (words(*numbers) + newline).encode()
                if form == "ascii"
                else struct.pack(order + codes, *numbers)
            )
    return newline.join([*header, "end_header", ""]).encode() + body


def prism_ply(form, **options):
    return ply(
        form, ("vertex", XYZ, VERTICES), ("face", [CORNERS], [[p] for p in POLYGONS]), **options
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_ply_with_mixed_polygons(tmp_path, form, newline):
    notes = ["comment é, no end_header yet", "obj_info element face 3", ""]
    assert_is_prism(read(tmp_path, "a.ply", prism_ply(form, notes=notes, newline=newline)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_ply_text_with_a_mark_and_free_line_breaks(tmp_path, encoding):
    header, body = prism_ply("ascii").decode().split("end_header\n")
    for spaced in (body.replace("\n", "\t"), body.replace(" ", "\n"), body.replace("\n", "\n\n ")):
        assert_is_prism(read(tmp_path, "a.ply", f"{header}end_header\n{spaced}".encode(encoding)))


@given(
    st.data(),
    st.sampled_from(FORMS),
    st.sampled_from(["uint8", "ushort", "int", "int64"]),
    st.sampled_from(["short", "uint32", "int64"]),
)
def test_ply_elements_and_properties_in_any_order(tmp_path_factory, data, form, size, index):
    def shuffled(name, columns):
        order = data.draw(st.permutations(list(columns)))
        return name, order, list(zip(*(columns[each] for each in order), strict=True))

    def lists(count):
        return data.draw(
            st.lists(st.lists(st.integers(0, 9), max_size=3), min_size=count, max_size=count)
        )

    x, y, z = VERTICES.astype(int).T
    faces = data.draw(st.permutations([*POLYGONS, [], [0, 1]]))
    elements = [
        shuffled(
            "vertex",
            {"float64 x": x, "short y": y, "float z": z, "list uchar char links": lists(16)},
        ),
        shuffled(
            "face",
            {
                f"list {size} {index} vertex_index": faces,
                "list int float more": lists(12),
                "uchar red": [len(p) for p in faces],
                "uchar green": [0] * 12,
                "uchar blue": [0] * 12,
            },
        ),
        shuffled("edge", {"int vertex1": [0, 1], "list uchar short path": lists(2)}),
        ("nothing", ["float a"], []),
    ]
    parts = read(
        tmp_path_factory.mktemp("ply"), "a.ply", ply(form, *data.draw(st.permutations(elements)))
    )
    assert_is_prism(parts)
    is_cap = normals(parts)[:, 2] != 0
    np.testing.assert_allclose(colors(parts)[:, 0, 0] * 255, np.where(is_cap, 8, 4))


def test_ply_polygons_whose_sizes_average_out(tmp_path):
    square = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (1, 2, 0), (0, 2, 0)]
    faces = [[[0, 1, 2, 4]], [[0, 1, 2]], [[0, 1, 2, 3, 4]]]
    parts = read(
        tmp_path, "a.ply", ply(FORMS[1], ("vertex", XYZ, square), ("face", [CORNERS], faces))
    )
    assert normals(parts)[:, 2].sum() == 4 + 2 + 4


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("kind", "names", "full"),
    [
        ("uchar", "red green blue", 255),
        ("char", "red green blue", -1),
        ("ushort", "red green blue", 65535),
        ("int", "r g b", 255),
        ("float", "red green blue", 1),
        ("float", "diffuse_red diffuse_green diffuse_blue", 255),
    ],
)
def test_ply_vertex_colours(tmp_path, form, kind, names, full):
    rows = np.hstack([TRIANGLE, full * np.eye(3, dtype=int)])
    vertex = "vertex", XYZ + [f"{kind} {name}" for name in names.split()], rows
    parts = read(tmp_path, "a.ply", ply(form, vertex, ("face", [CORNERS], [[[0, 1, 2]]])))
    np.testing.assert_allclose(colors(parts), [[RED, GREEN, BLUE]])


def test_ply_materials(tmp_path):
    faces = "face", [CORNERS, "int material_index"], [[[0, 1, 2], n] for n in (1, 0, -1)]
    content = ply(
        "ascii", ("vertex", XYZ, TRIANGLE), faces, ("material", RGB, [(255, 0, 0), (0, 0, 255)])
    )
    np.testing.assert_allclose(colors(read(tmp_path, "a.ply", content))[:, 0], [BLUE, RED, GREY])


@pytest.mark.parametrize("form", FORMS)
def test_ply_strips(tmp_path, form):
    ladder = [(x, y, 0) for x in range(5) for y in (1, 0)]
    strips = [
        [[0, 1, 2, 3, 4, -1, 3, 5, 4, -1], 255, 0, 0],
        [[4, 5, 6, 7, 7, 6, 6, 7, 8, 9], 0, 255, 0],
    ]
    content = ply(
        form, ("vertex", XYZ, ladder), ("tristrips", ["list int int vertex_indices", *RGB], strips)
    )
    parts = read(tmp_path, "a.ply", content)
    np.testing.assert_array_equal(normals(parts), [(0, 0, 0.5)] * 8)
    np.testing.assert_array_equal(colors(parts)[:, 0], [RED] * 4 + [GREEN] * 4)


@pytest.mark.parametrize("form", FORMS)
def test_ply_textures_by_corner_and_by_vertex(tmp_path, form):
    Image.fromarray(QUARTERS).save(tmp_path / "My map.png")
    Image.fromarray(QUARTERS[::-1]).save(tmp_path / "b.png")
    notes, uv = (
        ["comment TextureFile My map.png", "comment TextureFile b.png"],
        [0.25, 0.75, 0.75, 0.75, 0.25, 0.25],
    )
    rows = [[[0, 1, 2], [], 0], [[0, 1, 2], uv, 1], [[0, 1, 2], uv, 0]]
    faces = "face", [CORNERS, "list uchar float texcoord", "int texnumber"], rows
    parts = read(tmp_path, "a.ply", ply(form, ("vertex", XYZ, TRIANGLE), faces, notes=notes))
    np.testing.assert_allclose(colors(parts), [[RED, GREEN, BLUE], [BLUE, WHITE, RED], [GREY] * 3])
    vertices = "vertex", [*XYZ, "float s", "float t"], np.hstack([TRIANGLE, np.reshape(uv, (3, 2))])
    parts = read(
        tmp_path, "a.ply", ply(form, vertices, ("face", [CORNERS], [[[0, 1, 2]]]), notes=notes)
    )
    np.testing.assert_allclose(colors(parts), [[RED, GREEN, BLUE]])


def text_stl(name="a vertex 1 2 3"):
    loops = ["".join(f"vertex {words(*each)}\n" for each in VERTICES[p]) for p in POLYGONS]
    facets = [
        f"facet normal nan 0 -1.#IND\n outer loop\n{each}endloop\nendfacet\n" for each in loops
    ]
    return "".join(
        f"solid {name}\n{''.join(half)}endsolid {name}\n" for half in (facets[:4], facets[4:])
    )


def binary_stl(title=b"", count=2, attributes=(0, 0)):
    facets = [
        struct.pack("<12fH", 0, 0, 0, *np.ravel(TRIANGLE) + n, a) for n, a in enumerate(attributes)
    ]
    return title.ljust(80) + struct.pack("<I", count) + b"".join(facets)


@pytest.mark.parametrize(
    "content",
    [
        text_stl(),
        text_stl("Part #1").upper(),
        text_stl().replace("\n", " "),
        text_stl("é").replace("\n", "\r\n\t").encode("utf-8-sig"),
        text_stl("é").encode("cp1252"),
        text_stl("").encode("utf-16"),
    ],
    ids=["two solids", "capitals", "one line", "windows", "code page", "utf-16"],
)
def test_text_stl(tmp_path, content):
    assert_is_prism(read(tmp_path, "a.stl", content))


@pytest.mark.parametrize(
    "content",
    [
        binary_stl(b"solid a\nfacet normal"),
        binary_stl(b"solid") + b"\r\n",
        binary_stl() + bytes(100),
        binary_stl(count=0),
        binary_stl(attributes=(0x2020, 0x2020)),
    ],
    ids=["titled as text", "trailing bytes", "padded", "uncounted", "junk attributes"],
)
def test_binary_stl(tmp_path, content):
    parts = read(tmp_path, "a.stl", content)
    np.testing.assert_array_equal(corners(parts), [TRIANGLE, np.add(TRIANGLE, 1)])
    assert (colors(parts) == GREY).all()


def test_stl_colours_by_both_conventions(tmp_path):
    magics = binary_stl(b"COLOR=\0\xff\0\xff", attributes=(31, 0x8000))
    np.testing.assert_allclose(colors(read(tmp_path, "a.stl", magics))[:, 0], [RED, GREEN])
    viscam = binary_stl(attributes=(0x8000 + 31, 31))
    np.testing.assert_allclose(colors(read(tmp_path, "a.stl", viscam))[:, 0], [BLUE, GREY])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.off", off("nOFF\n5\n16 10 0\n"), "5 dimensions"),
        ("a.off", off().replace("9 7 0", "9 x 0"), "line 5: 'x'"),
        ("a.off", off().replace(" 15\n", " 16\n"), "not among its 16"),
        ("a.ply", prism_ply("ascii").replace(b"9 7 0", b"9 7"), "line 12: the vertex lacks"),
        ("a.ply", prism_ply("ascii").replace(b"face 10", b"face 9"), "more than its header"),
        ("a.ply", prism_ply("ascii").replace(b"float z", b"real z"), "type 'real'"),
        ("a.ply", ply(FORMS[1], ("vertex", XYZ, VERTICES)), "no faces.*points"),
        ("a.stl", text_stl().replace("vertex 0 7 0", "vertex 0 7"), "line 3: each vertex"),
        ("a.stl", binary_stl(count=3), "2 of the 3 faces"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_the_cause_is_named(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


WHOLE = {
    "text.off": off().encode(),
    "binary.off": binary_off(),
    "binary.stl": binary_stl(),
    "text.stl": re.sub("endsolid.*\nsolid.*\n", "", text_stl("")).encode(),
    **{f"{form}.ply": prism_ply(form) for form in FORMS},
}


@pytest.mark.parametrize("name", WHOLE)
@given(st.data())
def test_a_cut_is_refused_and_other_damage_never_crashes(tmp_path_factory, name, data):
    content, folder = WHOLE[name], tmp_path_factory.mktemp("damage")
    cut = data.draw(st.integers(0, len(content) - 4))
    with pytest.raises(UserError, match=name):
        read(folder, name, content[:cut])
    try:
        parts = read(
            folder, name, content[:cut] + data.draw(st.binary(max_size=3)) + content[cut + 1 :]
        )
    except UserError as error:
        assert name in str(error)
    else:
        assert np.isfinite(corners(parts)).all()
        assert ((colors(parts) >= 0) & (colors(parts) <= 1)).all()

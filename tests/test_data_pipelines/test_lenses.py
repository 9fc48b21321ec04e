import numpy as np
import pytest
from hypothesis import given, strategies as st

from data_pipelines import Lens
from data_pipelines.cameras import distortions


def small(count, most):
    return st.lists(st.floats(-most, most), min_size=count, max_size=count)


DISTORTIONS = st.one_of(
    st.builds(distortions.brown, small(4, 0.1), small(2, 0.01)),
    st.builds(distortions.fisheye, small(4, 0.05), small(2, 0.01), small(2, 0.01)),
    st.builds(distortions.rational, small(8, 0.01)),
    st.builds(distortions.fisheye_624, small(12, 0.01)),
    st.builds(distortions.field_of_view, st.floats(0, 1)),
    st.builds(distortions.division, st.floats(-0.3, 0.3)),
    st.builds(distortions.unified, st.floats(0, 0.7), st.floats(0.5, 1.5)),
    st.builds(lambda k: distortions.f_theta([0, 1, *k]), small(3, 0.05)),
    st.builds(distortions.Panorama, st.booleans()),
)
LENSES = st.builds(
    lambda focal, shift, distortion: Lens(
        48, 64, (focal, 1.02 * focal, 32 + shift[0], 24 + shift[1]), distortion
    ),
    st.floats(65, 200),
    small(2, 4),
    DISTORTIONS,
)


def centres(lens):
    return np.dstack(np.indices((lens.height, lens.width))[::-1]) + 0.5


def painted(lens):
    """A picture whose colours are a smooth function of the ray."""
    return np.uint8(128.5 + 120 * np.sin(3 * lens.rays(centres(lens))))


@given(LENSES)
def test_rays_and_places_undo_each_other(lens):
    rays = lens.rays(centres(lens))
    np.testing.assert_allclose(np.linalg.norm(rays, axis=-1), 1)
    np.testing.assert_allclose(lens.project(7 * rays), centres(lens), atol=1e-3)


@given(LENSES, st.sampled_from([16, 40, 64]))
def test_a_redrawn_picture_is_what_the_pinhole_sees_with_no_gaps(lens, longest):
    pinhole = lens.shrunk(longest).pinhole()
    found = lens.redraw(painted(lens), pinhole)
    assert found.dtype == np.uint8
    assert np.abs(found.astype(int) - painted(pinhole)).max() <= 5


@given(LENSES)
def test_a_mask_is_drawn_back_onto_the_stored_pixels(lens):
    def halves(each):
        rays = each.rays(centres(each))
        return np.where(rays[..., 0] + rays[..., 1] > 0.05, 700, 3).astype(np.int32)

    pinhole = lens.pinhole()
    found = pinhole.redraw(halves(pinhole), lens, labels=True)
    assert set(np.unique(found)) <= {0, 3, 700}
    assert (found > 0).mean() > 0.6
    assert (found == halves(lens))[found > 0].mean() > 0.98


def test_a_pinhole_agrees_with_its_cameras():
    lens, pose = Lens(30, 50, (40, 44, 20, 17)), np.eye(4)[:3]
    point = np.array([[0.5, 0.25, -2]])
    np.testing.assert_allclose(lens.project(point), [[30, 11.5]])
    np.testing.assert_allclose(lens.camera(pose).project(point), [[30 / 50, 11.5 / 30, 2]])
    assert np.isnan(lens.project(-point)).all()


def test_what_lies_past_a_polynomials_fold_is_not_seen():
    lens = Lens(100, 100, (50, 50, 50, 50), distortions.brown([-0.3]))
    assert np.isnan(lens.project(np.array([1.8, 0, -1]))).all()  # The formula gives the centre.
    assert np.isnan(lens.rays(np.array([100.0, 100]))).all()
    with pytest.raises(ValueError, match="pinhole"):
        lens.camera(np.eye(4)[:3])


def test_shrinking_through_a_lens_does_not_alias():
    lens = Lens(400, 400, (400, 400, 200, 200), distortions.brown([0.1]))
    stripes = np.uint8(255 * (np.indices((400, 400))[1] % 2))
    assert np.abs(lens.redraw(stripes, lens.shrunk(30).pinhole()) - 127.5).max() < 4

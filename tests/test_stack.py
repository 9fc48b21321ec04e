"""TensorFlow Probability and tensorflow-graphics do their parts, on the paths that really run.

Each test changes what a library returns, and expects the result to change with it.
`test_examples.py` holds tf.data to the same.
"""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from scipy import spatial, stats
from tensorflow_graphics.math.interpolation import trilinear
from tensorflow_graphics.nn.loss import chamfer_distance
from tensorflow_graphics.nn.metric import fscore
from tensorflow_graphics.rendering.camera import perspective
from tensorflow_probability import distributions as tfd
from test_conformance import CONFIGS

import mulmon_tf
from data_pipelines import Cameras, SceneExamples, ShapeExamples, ShapeRecords, open_scenes
from data_pipelines.geometry import distances, frustum, solids
from mulmon_tf.parts import beliefs, likelihoods
from mulmon_tf.parts.interfaces import Decoded, softmax_over_slots
from mulmon_tf.parts.sprites.fused_slots import Gaussian
from mulmon_tf.runs import create


def shift(monkeypatch, owner, name, offset):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: original(*given, **named) + offset)


@pytest.mark.parametrize("name", ["paper", "released", "quick", "fused", "iodine", "gqn"])
def test_tfp_gives_each_variant_its_likelihood_and_its_divergence(name, scenes):
    model = create(dataclasses.replace(CONFIGS[name], num_steps=2))
    batch = next(iter(SceneExamples(open_scenes(scenes), "camera", 32, 2, (1, 1)).batches(2)))

    def terms(*change):
        with pytest.MonkeyPatch.context() as monkeypatch:
            if change:
                shift(monkeypatch, *change)
            return model.loss_terms(batch, model._batch_noise(batch, 0), training=False)

    plain, nll = terms(), "loss/query" if name == "gqn" else "loss/likelihood"
    assert float(plain[nll] - terms(tfd.Normal, "log_prob", 1.0)[nll]) >= 0.99 * 3 * 32**2
    if name != "released":  # Its estimate of the divergence is a difference of `log_prob`.
        assert terms(tfd, "kl_divergence", 1.0)["loss/kl"] > plain["loss/kl"] + 0.1
    parts = [value for key, value in plain.items() if key not in ("loss", "loss/observed")]
    assert float(sum(parts)) == pytest.approx(float(plain["loss"]), rel=1e-5)


def test_samples_and_their_divergence_come_from_the_tfp_distribution(monkeypatch):
    belief, prior, noise = tf.constant([[1.0, 2.0]]), tf.zeros([1, 2]), tf.constant([[0.5]])
    latent = beliefs.sample(belief, noise)
    expected = stats.norm(1, np.e).logpdf(1 + np.e / 2) - stats.norm.logpdf(1 + np.e / 2)
    assert beliefs.sampled_divergence(belief, prior, latent).numpy() == pytest.approx([expected])
    monkeypatch.setattr(beliefs, "distribution", lambda _: tfd.Normal(10.0, 4.0))
    assert beliefs.sample(belief, noise) == 12
    assert beliefs.sampled_divergence(belief, prior, latent) == 0


def test_the_pixel_mixture_is_tfps_mixture_of_the_same_family():
    colors, logits, image = (
        tf.random.stateless_uniform(shape, [0, len(shape) + shape[-3]])
        for shape in ([2, 4, 3, 5, 5], [2, 4, 1, 5, 5], [2, 3, 5, 5])
    )
    fit = likelihoods.PixelMixture(0.1)(Decoded(colors, logits, softmax_over_slots(logits)), image)
    mixture = tfd.MixtureSameFamily(
        tfd.Categorical(tf.transpose(logits[:, :, 0], [0, 2, 3, 1])),
        tfd.Independent(tfd.Normal(tf.transpose(colors, [0, 3, 4, 1, 2]), 0.1), 1),
    )
    expected = mixture.log_prob(tf.transpose(image, [0, 2, 3, 1]))
    np.testing.assert_allclose(fit.pixels[:, 0, 0], expected, rtol=1e-4, atol=1e-4)


def test_the_posterior_of_a_fused_model_has_the_marginals_of_its_precision(scenes):
    scene = open_scenes(scenes).read(0).views([0])
    observer = mulmon_tf.Observer(mulmon_tf.load("clevr")).observe_scene(scene)
    posterior, precision = observer.posterior, Gaussian.of(observer.belief).place_precision.numpy()
    assert isinstance(posterior, tfd.Distribution)
    assert (posterior.batch_shape, posterior.event_shape) == ([7], [32])
    np.testing.assert_array_equal(posterior.mean(), observer.mean)
    covariance = np.linalg.inv(precision.astype(float))
    np.testing.assert_allclose(posterior.covariance()[:, :4, :4], covariance, rtol=1e-3, atol=1e-6)
    marginal = np.sqrt(np.einsum("kii->ki", covariance))
    np.testing.assert_allclose(observer.stddev[:, :4], marginal, rtol=1e-3)
    conditional = np.exp(observer.belief[:, 32:] / 2)
    np.testing.assert_allclose(observer.stddev[:, 4:], conditional[:, 4:], rtol=1e-5)
    assert (marginal / conditional[:, :4]).max() > 5  # One view says little about depth.


def test_tensorflow_graphics_casts_the_rays_of_the_input_pipeline(shapes, monkeypatch):
    def occupancy():
        return next(iter(ShapeExamples(ShapeRecords(shapes), 16).batches(2)))["occupancy"].numpy()

    assert occupancy().any()
    shift(monkeypatch, perspective, "ray", [100.0, 0.0, 0.0])
    assert not occupancy().any()


def test_tensorflow_graphics_projects_and_resamples_the_frustum(monkeypatch):
    def at_the_centre():
        camera = Cameras.orbit(10, 20, 1.2, 50).vectors()
        return float(frustum.to_world(tf.ones([8, 8, 8]), camera, 5, outside=-1.0)[2, 2, 2])

    shift(monkeypatch, trilinear, "interpolate", 2.0)
    assert at_the_centre() == pytest.approx(3)
    shift(monkeypatch, perspective, "project", 5.0)
    assert at_the_centre() == -1


def test_tensorflow_graphics_projects_the_slots(monkeypatch):
    model = create(CONFIGS["quick"])
    view = model.decoder.lens(Cameras.orbit([0], 20, 10, 50).vectors())
    shift(monkeypatch, perspective, "project", 0.25)
    np.testing.assert_allclose(view.window(tf.zeros([1, 1, 12])).centre, [[[0.75, 0.75]]], 1e-5)


def test_tensorflow_graphics_scores_surfaces_as_brute_force_does(monkeypatch):
    first, second = solids.box([0, 0, 0], [1, 1, 1]), solids.box([0, 0, 0], [1, 1.2, 0.7])
    random = np.random.default_rng(0)
    pairs = spatial.distance.cdist(
        *(distances.sample_points(p, 300, random) for p in (first, second))
    )
    there, back = pairs.min(1), pairs.min(0)
    expected = stats.hmean([np.mean(there <= 0.1), np.mean(back <= 0.1)]), np.mean([there, back])
    assert distances.compare(first, second, 0.1, 300) == pytest.approx(expected)
    shift(monkeypatch, chamfer_distance, "evaluate", 2e8)
    shift(monkeypatch, fscore, "evaluate", 7.0)
    assert distances.compare(first, second, 0.1, 300) == pytest.approx((7, 1e4))

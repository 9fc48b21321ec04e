"""The `released` variant against one training step of the authors' implementation."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from mulmon_tf import inference, torch_import
from mulmon_tf.model import MulMON
from mulmon_tf.parts import beliefs
from mulmon_tf.parts.published import lstm_refiner


@pytest.fixture(scope="module")
def case(reference):
    return dict(np.load(reference / "mulmon-reference/case.npz"))


@pytest.fixture(scope="module")
def model(reference):
    imported = torch_import.from_arrays(np.load(reference / "mulmon-reference/weights.npz"))
    changes = {"num_slots": 3, "viewpoint_noise": 0.0, "min_observed": 2, "max_observed": 2}
    model = MulMON(dataclasses.replace(imported.config, **changes))
    model.set_weights(imported.get_weights())
    return model


@pytest.fixture(scope="module")
def inputs(case):
    noise = case["noise"].astype(np.float32).swapaxes(0, 1)
    batch = {
        "images": case["images"].astype(np.float32) / 255,
        "viewpoints": case["viewpoints"].astype(np.float32),
        "num_observed": np.array([2, 2], np.int32),
    }
    draws = {
        "observed": noise[:, :10].reshape(2, 2, 5, 3, 16),
        "queries": noise[:, 10:],
        "viewpoints": np.zeros((2, 4, 3), np.float32),
    }
    return tf.nest.map_structure(tf.constant, (batch, draws))


def every_fourth(decoded):
    maps = np.concatenate([decoded.colors, decoded.logits], 2)
    return maps.transpose(0, 1, 3, 4, 2)[:, :, ::4, ::4]


def test_parameter_count(model):
    assert model.count_params() == 471_671


def test_intermediate_values(model, case, inputs):
    batch, noise = inputs
    seen = []

    def spy(evidence, memory):
        seen.append(evidence)
        return model.refiner(evidence, memory)

    parts, belief = dataclasses.replace(model.parts, refiner=spy), model.initial_belief(2)
    images, viewpoints = tf.transpose(batch["images"], [0, 1, 4, 2, 3]), batch["viewpoints"]
    for view in range(2):
        given = images[:, view], viewpoints[:, view], noise["observed"][:, view]
        belief = inference.observe(parts, belief, *given, 1.0, gradient_scale=1 / 2).belief
        np.testing.assert_allclose(belief, case["posterior_after_view"][:, view], atol=1e-3, rtol=0)

    assert len(seen) == 2 * 4
    np.testing.assert_allclose(every_fourth(seen[0].decoded), case["first_decode"], atol=1e-4)
    maps = lstm_refiner.image_inputs(seen[0])[:, :, ::4, ::4]
    np.testing.assert_allclose(maps, case["first_refiner_image_input"], atol=1e-3, rtol=1e-3)
    vectors = lstm_refiner.vector_inputs(seen[0])
    np.testing.assert_allclose(vectors, case["first_refiner_vector_input"], atol=1e-3)
    for query in range(2):
        latents = beliefs.sample(belief, noise["queries"][:, query])
        decoded = model.decoder(latents, viewpoints[:, 2 + query])
        np.testing.assert_allclose(every_fourth(decoded), case["query_decode"][:, query], atol=1e-3)


def test_losses_and_gradient_norms(model, case, inputs):
    names, variables, _ = zip(*torch_import.correspondence(model), strict=True)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            losses = model.loss_terms(*inputs)
        return losses, tape.gradient(losses["loss"], variables)

    losses, gradients = step()
    assert losses["loss/observed"].numpy() == pytest.approx(case["observed_loss"], rel=1e-4)
    assert losses["loss/query"].numpy() == pytest.approx(case["query_loss"], rel=1e-4)
    norms = {f"gradient_norm/{n}": float(tf.norm(g)) for n, g in zip(names, gradients, strict=True)}
    expected = {name: float(case[name]) for name in case if name.startswith("gradient_norm/")}
    assert norms == pytest.approx(expected, rel=1e-2)


def test_bfloat16_stays_close(model, case, inputs):
    half = MulMON(model.config, "bfloat16")
    half.set_weights(model.get_weights())
    losses = tf.function(half.loss_terms, autograph=False)(*inputs)
    assert losses["loss/observed"].numpy() == pytest.approx(case["observed_loss"], rel=5e-2)
    assert losses["loss/query"].numpy() == pytest.approx(case["query_loss"], rel=5e-2)


def test_the_pth_file_gives_the_same_weights(model, reference, tmp_path):
    path = reference / "mulmon-reference/checkpoint-epoch1.pth"
    imported = torch_import.import_checkpoint(path, tmp_path / "run")
    assert imported.config.viewpoint_encoding == "authors"
    for ours, theirs in zip(imported.get_weights(), model.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)

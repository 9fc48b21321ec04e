"""The `paper` variant against Algorithm 2, written again in NumPy, and Tables 1 to 4."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax

from mulmon_tf import PRESETS, ModelConfig, MulMON

SIZE, SLOTS, LATENT, STEPS, SIGMA, GAIN = 10, 2, 3, 3, 0.1, 2.0


def dense(layer, x):
    kernel, bias = layer.get_weights()
    return x @ kernel + bias


def convolve(layer, x):
    kernel, bias = layer.get_weights()
    return (
        np.einsum(
            "kyxcij,ijco->kyxo", sliding_window_view(x, (3, 3), (1, 2)), kernel, optimize=True
        )
        + bias
    )


def relu(x):
    return np.maximum(x, 0)


def grid(size):
    line = np.linspace(-1, 1, size)
    return np.broadcast_to(np.dstack(np.meshgrid(line, line)), (SLOTS, size, size, 2))


def decode(model, z, v):
    first, second = model.decoder.view_transformer.projector.dense
    seen = dense(second, relu(dense(first, np.hstack([z, [v] * SLOTS]))))
    x = np.concatenate(
        [np.tile(seen[:, None, None], (1, SIZE + 10, SIZE + 10, 1)), grid(SIZE + 10)[..., ::-1]], -1
    )
    for layer in model.decoder.convolutions[:-1]:
        x = relu(convolve(layer, x))
    x = convolve(model.decoder.convolutions[-1], x)
    return x[..., :3], x[..., 3:], softmax(x[..., 3:], 0)


def density(x, means):
    return (
        np.exp(-np.square(x - means).sum(-1, keepdims=True) / (2 * SIGMA**2))
        / (2 * np.pi * SIGMA**2) ** 1.5
    )


def draw(belief, noise):
    return belief[:, :LATENT] + np.exp(belief[:, LATENT:] / 2) * noise


def inner_loss(model, belief, prior, x, v, noise, step):
    means, _, masks = decode(model, draw(belief, noise), v)
    (mean, log_var), (mean0, log_var0) = np.hsplit(belief, 2), np.hsplit(prior, 2)
    kl = (
        log_var0 - log_var + (np.exp(log_var) + (mean - mean0) ** 2) / np.exp(log_var0) - 1
    ).sum() / 2
    return (GAIN * kl if step else 0) - np.log((masks * density(x, means)).sum(0)).sum()


def norm(x):
    x = np.broadcast_to(x, (SLOTS, *x.shape[-3:]))
    return (x - x.mean((1, 2, 3), keepdims=True)) / (x.std((1, 2, 3), keepdims=True) + 1e-5)


def refine(model, belief, gradient, x, decoded, memory):
    means, logits, masks = decoded
    each = density(x, means)
    mixture = (masks * each).sum(0)
    inputs = [
        *(np.broadcast_to(x, means.shape), means, masks, logits),
        norm(masks * each / mixture * (means - x) / SIGMA**2),
        norm(-each / mixture),
        each / each.sum(0),
        norm(mixture),
        norm((mixture - masks * each) / (1 - masks + 1e-5)),
        grid(SIZE),
    ]
    maps, net = np.concatenate(inputs, -1), model.refiner
    for layer in net.convolutions:
        maps = relu(convolve(layer, maps))
    code = dense(net.encoder.dense[1], relu(dense(net.encoder.dense[0], maps.reshape(SLOTS, -1))))
    gradient = (gradient - gradient.mean(1, keepdims=True)) / (
        gradient.std(1, ddof=1, keepdims=True) + 1e-5
    )
    gates = dense(net.lstm.from_input, np.hstack([belief, gradient, code])) + dense(
        net.lstm.from_hidden, memory[0]
    )
    i, f, g, o = np.hsplit(gates, 4)
    cell = expit(f) * memory[1] + expit(i) * np.tanh(g)
    hidden = expit(o) * np.tanh(cell)
    return belief + dense(net.head, hidden), (hidden, cell)


def algorithm_2(model, xs, vs, count, noise, query_noise):
    belief, observed = np.zeros((SLOTS, 2 * LATENT)), []
    for t in range(count):
        prior, memory, total = belief, np.zeros((2, SLOTS, 128)), 0
        for step in range(STEPS):
            rest = prior, xs[t], vs[t], noise[t, step], step
            total += (2 * step + 2) / (STEPS**2 + STEPS) * inner_loss(model, belief, *rest)
            nudges = 1e-6 * np.eye(belief.size).reshape(-1, *belief.shape)
            slopes = [
                inner_loss(model, belief + d, *rest) - inner_loss(model, belief - d, *rest)
                for d in nudges
            ]
            decoded = decode(model, draw(belief, noise[t, step]), vs[t])
            belief, memory = refine(
                model, belief, np.reshape(slopes, belief.shape) / 2e-6, xs[t], decoded, memory
            )
        observed.append(total)
    queries = [
        inner_loss(model, belief, belief, xs[q], vs[q], query_noise[q - 1], 0)
        for q in range(count, len(xs))
    ]
    return np.mean(observed), np.mean(queries)


def test_the_loss_is_algorithm_2():
    keras.utils.set_random_seed(0)
    config = ModelConfig(
        "paper",
        SLOTS,
        LATENT,
        STEPS,
        GAIN,
        SIGMA,
        SIZE,
        "given",
        3,
        viewpoint_noise=0,
        max_observed=3,
    )
    model, random = MulMON(config), np.random.default_rng(0)
    model.set_weights([1.5 * w + random.normal(0, 0.02, w.shape) for w in model.get_weights()])
    batch = {
        "images": random.uniform(0, 0.5, (1, 4, SIZE, SIZE, 3)),
        "viewpoints": random.normal(size=(1, 4, 3)),
    }
    shapes = model.noise_shapes({name: value.shape[1:] for name, value in batch.items()})
    noise = {name: random.normal(size=(1, *shape)) for name, shape in shapes.items()}
    tensors = tf.nest.map_structure(lambda value: tf.cast(value, tf.float32), (batch, noise))
    losses = model.loss_terms({**tensors[0], "num_observed": tf.constant([2])}, tensors[1])
    expected = algorithm_2(
        model,
        batch["images"][0],
        batch["viewpoints"][0],
        2,
        noise["observed"][0],
        noise["queries"][0],
    )
    assert [losses["loss/observed"].numpy(), losses["loss/query"].numpy()] == pytest.approx(
        expected, rel=1e-4
    )
    assert losses["loss"].numpy() == pytest.approx(sum(expected), rel=1e-4)


def test_the_layers_are_those_of_tables_3_and_4():
    model = MulMON(
        ModelConfig("paper", image_size=16, viewpoint_encoding="appendix", viewpoint_size=3)
    )

    def described(layers):
        return [(tuple(layer.kernel.shape), layer.activation.__name__) for layer in layers]

    refiner, decoder = model.refiner, model.decoder
    assert described(
        [*refiner.convolutions, *refiner.encoder.dense, refiner.lstm.from_input, refiner.head]
    ) == [
        ((3, 3, 17, 32), "relu"),
        ((3, 3, 32, 32), "relu"),
        ((3, 3, 32, 64), "relu"),
        ((3, 3, 64, 64), "relu"),
        ((8 * 8 * 64, 256), "relu"),
        ((256, 128), "linear"),
        ((128 + 4 * 16, 4 * 128), "linear"),
        ((128, 2 * 16), "linear"),
    ]
    assert described([*decoder.view_transformer.projector.dense, *decoder.convolutions]) == [
        ((16 + 3, 512), "relu"),
        ((512, 16), "linear"),
        ((3, 3, 16 + 2, 32), "relu"),
        *[((3, 3, 32, 32), "relu")] * 3,
        ((3, 3, 32, 4), "linear"),
    ]
    assert {layer.strides for layer in [*refiner.convolutions, *decoder.convolutions]} == {(1, 1)}
    assert not model.prior.weights
    assert not decoder.view_transformer.encoder.weights


@pytest.mark.parametrize(
    ("name", "batch_size", "latent_size"),
    [("cle-mv", 8, 16), ("cle-aug", 8, 16), ("jaco", 16, 32), ("shep7", 12, 16)],
)
def test_presets_are_tables_1_and_2(name, batch_size, latent_size):
    model, training = PRESETS[name].model, PRESETS[name].training
    assert (model.variant, model.latent_size) == ("released", latent_size)
    assert (training.batch_size, training.steps) == (batch_size, 300_000)
    for step in (0, 123_456, 300_000):
        assert training.rate(step, 0) == pytest.approx(max(3e-5 + 2.7e-4 * (1 - step / 6e5), 3e-5))


def test_a_saturated_lstm_leaves_an_untrained_belief_near_the_prior():
    config = ModelConfig("paper", image_size=SIZE, viewpoint_encoding="appendix", viewpoint_size=3)
    kernel = MulMON(config).refiner.head.get_weights()[0]
    worst = np.abs(kernel).sum(0).max() * config.num_steps * config.max_observed
    assert np.exp(worst) < 100

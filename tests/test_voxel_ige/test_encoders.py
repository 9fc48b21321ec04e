import keras
import numpy as np
import pytest
import safetensors.numpy
import tf_keras
import torch
from scipy import ndimage
from torch.nn import functional

from run_harness import UserError
from voxel_ige.networks.encoders import inception, mobilenet, resnet, weights

PICTURES = np.random.default_rng(0).random((2, 128, 128, 3), np.float32)


def timm_shapes(encoder):
    return {
        name: tuple(np.take(w.shape, [3, 2, 0, 1])) if w.ndim == 4 else tuple(w.shape)
        for name, w in weights.timm_names(encoder)
    }


def test_mobilenet_reads_kerass_legacy_file_and_scales_to_plus_or_minus_one(tmp_path):
    published = tf_keras.applications.MobileNetV2((128, 128, 3), include_top=False, weights=None)
    for layer in published.layers:
        layer.momentum = 0.0
    published(2 * PICTURES - 1, training=True)
    published.save_weights(str(tmp_path / "no_top.h5"))
    encoder = mobilenet.mobilenet_v2()
    weights.load(encoder, "mobilenet-v2", str(tmp_path / "no_top.h5"))
    taps = tf_keras.Model(published.input, [published.get_layer(n).output for n in mobilenet.TAPS])
    expected = taps(tf_keras.applications.mobilenet_v2.preprocess_input(255 * PICTURES))
    for ours, theirs in zip(encoder(PICTURES), expected, strict=True):
        assert np.std(theirs) > 0.1
        np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("name", ["mobilenet-v2", "inception-v4", "resnet-18"])
def test_a_failed_download_names_the_flag_and_never_falls_back(monkeypatch, name):
    def offline(*_, **__):
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.applications, "MobileNetV2", offline)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match="--encoder_weights"):
        weights.load(None, name, None)


def test_inception_has_timms_names_and_shapes():
    encoder = inception.inception_v4()
    shapes = timm_shapes(encoder)
    assert sum(np.prod(w.shape) for w in encoder.trainable_weights) == 41_142_816
    assert len(shapes) == 149 * 5
    assert [tap.shape[1] for tap in encoder.outputs] == [4, 8, 16, 32, 64]
    assert (
        shapes.items()
        >= {
            "features.0.conv.weight": (32, 3, 3, 3),
            "features.3.conv.bn.running_var": (96,),
            "features.4.branch1.1.conv.weight": (64, 64, 1, 7),
            "features.5.conv.conv.weight": (192, 192, 3, 3),
            "features.9.branch3.1.conv.weight": (96, 384, 1, 1),
            "features.10.branch1.2.conv.weight": (256, 224, 3, 3),
            "features.17.branch2.1.conv.weight": (192, 192, 7, 1),
            "features.18.branch1.2.bn.bias": (320,),
            "features.21.branch2_1.conv.weight": (448, 384, 3, 1),
            "features.21.branch2_3b.conv.weight": (256, 512, 3, 1),
        }.items()
    )


def test_resnet_computes_what_pytorch_does_from_the_same_file(tmp_path):
    encoder, random = resnet.resnet_18(), np.random.default_rng(0)
    arrays = {
        name: (
            random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
            if len(shape) == 4
            else random.uniform(0.2, 1, shape)
        ).astype(np.float32)
        for name, shape in timm_shapes(encoder).items()
    }
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    weights.load(encoder, "resnet-18", str(tmp_path / "model.safetensors"))

    def unit(x, convolution, norm, stride=1):
        kernel = torch.tensor(arrays[f"{convolution}.weight"])
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        keys = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(torch.tensor(arrays[f"{norm}.{key}"]) for key in keys))

    x = torch.tensor((PICTURES - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    x = functional.max_pool2d(unit(x.permute(0, 3, 1, 2), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{name}.downsample.0.weight" in arrays else 1
        y = unit(
            unit(x, f"{name}.conv1", f"{name}.bn1", stride).relu(), f"{name}.conv2", f"{name}.bn2"
        )
        x = (
            y + (unit(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x)
        ).relu()
    np.testing.assert_allclose(encoder(PICTURES)[0], x.permute(0, 2, 3, 1), atol=1e-3, rtol=1e-3)

    del arrays["layer3.1.bn2.bias"]
    safetensors.numpy.save_file(arrays, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=r"layer3\.1\.bn2\.bias"):
        weights.load(encoder, "resnet-18", str(tmp_path / "model.safetensors"))


@pytest.fixture
def timm():
    """Fetches a model's file, and gives its convolution and batch norm as PyTorch runs them."""

    def fetch(name, epsilon):
        try:
            arrays = safetensors.numpy.load_file(weights.fetch(name))
        except Exception as error:
            pytest.skip(f"The weights of {name} cannot be fetched: {error}")

        def unit(x, convolution, norm, stride=1, padded=True):
            kernel = torch.tensor(arrays[f"{convolution}.weight"])
            padding = [side // 2 * padded for side in kernel.shape[2:]]
            x = functional.conv2d(
                x, kernel, None, stride, padding, 1, x.shape[1] // kernel.shape[1]
            )
            keys = ("running_mean", "running_var", "weight", "bias")
            values = (torch.tensor(arrays[f"{norm}.{key}"]) for key in keys)
            return functional.batch_norm(x, *values, eps=epsilon)

        return arrays, unit

    return fetch


def test_mobilenet_from_imagenet_gives_the_features_of_timms(timm):
    _, unit = timm("mobilenet-v2", 1e-5)
    pictures = ndimage.gaussian_filter(PICTURES, (0, 2, 2, 0)) * 4 - 1.5
    x = torch.tensor((pictures - resnet.IMAGENET_MEAN) / resnet.IMAGENET_DEVIATION).float()
    x, expected = unit(x.permute(0, 3, 1, 2), "conv_stem", "bn1", 2).clamp(0, 6), []
    for stage, (blocks, stride) in enumerate(zip((1, 2, 3, 4, 3, 3, 1), "1222121", strict=True)):
        for block in range(blocks):
            name, y = f"blocks.{stage}.{block}", x
            kinds = ("pw", "dw", "pwl") if stage else ("dw", "pw")
            for number, kind in enumerate(kinds, 1):
                step = int(stride) if kind == "dw" and not block else 1
                y = unit(y, f"{name}.conv_{kind}", f"{name}.bn{number}", step)
                y = y.clamp(0, 6) if number < len(kinds) else y
            x = x + y if block else y
        expected.append(x.permute(0, 2, 3, 1).numpy())

    encoder = mobilenet.mobilenet_v2()
    weights.load(encoder, "mobilenet-v2", "imagenet")
    trunk = encoder.get_layer("trunk")
    # Keras pads a stride of 2 after the last pixel, and timm before the first.
    for layer in trunk.layers:
        if isinstance(layer, keras.layers.ZeroPadding2D):
            layer.padding = ((1, 0), (1, 0))
    trunk.get_layer("Conv1").padding = "valid"
    padded = np.zeros((2, 129, 129, 3), np.float32) + resnet.IMAGENET_MEAN.astype(np.float32)
    padded[:, 1:, 1:] = pictures
    for ours, stage in zip(trunk.call(2 * padded - 1), (6, 4, 2, 1, 0), strict=True):
        assert np.abs(ours - expected[stage]).max() < 0.01 * expected[stage].std()


def test_inception_from_imagenet_gives_the_features_of_timms(timm):
    arrays, plain = timm("inception-v4", 1e-3)

    def unit(x, name, stride=1, padded=True):
        return plain(x, f"{name}.conv", f"{name}.bn", stride, padded and stride == 1).relu()

    def branch(x, name, stride=1, padded=True):
        """A unit or a row of them, of which the last may stride or trim."""
        names = [n for n in (name, *(f"{name}.{i}" for i in range(5))) if f"{n}.bn.bias" in arrays]
        for each in names[:-1]:
            x = unit(x, each)
        return unit(x, names[-1], stride, padded)

    pictures = np.random.default_rng(0).random((1, 107, 107, 3), np.float32)
    x = torch.tensor(2 * pictures - 1).permute(0, 3, 1, 2)
    x = unit(unit(unit(x, "features.0", 2), "features.1", padded=False), "features.2")
    x = torch.cat([functional.max_pool2d(x, 3, 2), unit(x, "features.3.conv", 2)], 1)
    x = torch.cat([branch(x, f"features.4.branch{i}", padded=False) for i in (0, 1)], 1)
    x = torch.cat([unit(x, "features.5.conv", 2), functional.max_pool2d(x, 3, 2)], 1)
    for number in range(6, 22):
        name = f"features.{number}.branch"
        if number in (10, 18):
            parts = [branch(x, f"{name}{i}", 2) for i in (0, 1)] + [functional.max_pool2d(x, 3, 2)]
        else:
            if number < 18:
                parts = [branch(x, f"{name}{i}") for i in range(3)]
            else:
                shallow = unit(x, f"{name}1_0")
                deep = unit(unit(unit(x, f"{name}2_0"), f"{name}2_1"), f"{name}2_2")
                parts = [unit(x, f"{name}0"), *(unit(shallow, f"{name}1_1{end}") for end in "ab")]
                parts += [unit(deep, f"{name}2_3{end}") for end in "ab"]
            ones = torch.ones_like(x[:, :1])
            sums, counts = (
                functional.avg_pool2d(functional.pad(t, [1] * 4), 3, 1) for t in (x, ones)
            )
            parts.append(branch(sums / counts, f"{name}3"))
        x = torch.cat(parts, 1)

    encoder = inception.inception_v4(107, trim="valid")
    weights.load(encoder, "inception-v4", "imagenet")
    assert x.std() > 0.1
    np.testing.assert_allclose(encoder(pictures)[0], x.permute(0, 2, 3, 1), atol=1e-3, rtol=1e-3)

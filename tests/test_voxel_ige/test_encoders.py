import keras
import numpy as np
import pytest
import safetensors.numpy
import tf_keras
import torch
from torch.nn import functional

from run_harness import UserError
from voxel_ige.encoders import inception, mobilenet, resnet, weights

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

"""Which devices a job trains on, and in what precision."""

import functools
import logging
import os
import shutil
from pathlib import Path

import tensorflow as tf

from run_harness.errors import reading, require

_NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")


def strategy(gpus: int = 1) -> tf.distribute.Strategy:
    """Spans the machines in `TF_CONFIG`, or else `gpus` of this one.

    With `TF_CONFIG`, call it before any other TensorFlow operation.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if os.environ.get("TF_CONFIG"):
        with reading("TF_CONFIG", "a cluster's description"):
            return _across_machines()
    if gpus == 1:
        return tf.distribute.get_strategy()
    visible = tf.config.list_logical_devices("GPU")
    require(gpus <= len(visible), f"--gpus={gpus}, but TensorFlow sees {len(visible)} GPUs here.")
    return mirrored(*(device.name for device in visible[:gpus]))


@functools.cache
def mirrored(*names: str) -> tf.distribute.Strategy:
    """The one strategy over these devices. A second would reuse the first one's collective keys."""
    return tf.distribute.MirroredStrategy(list(names))


@functools.cache
def _across_machines() -> tf.distribute.Strategy:
    return tf.distribute.MultiWorkerMirroredStrategy()


def is_chief(devices: tf.distribute.Strategy) -> bool:
    """Tells whether this process is the one that writes, and decides when to stop."""
    return bool(devices.extended.should_checkpoint)


def description() -> str:
    """Names what the current strategy runs on. Warns of a GPU that TensorFlow cannot use."""
    gpus, replicas = (
        tf.config.list_physical_devices("GPU"),
        tf.distribute.get_strategy().num_replicas_in_sync,
    )
    times = f"{replicas} × " if replicas > 1 else ""
    if gpus:
        return times + tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    has_gpu = any(_NVIDIA_GPUS.glob("*")) or shutil.which("nvidia-smi")
    if has_gpu and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        logging.getLogger(__name__).warning(
            "This machine has NVIDIA's driver, but TensorFlow can use no GPU. Run: pip install "
            '"tensorflow[and-cuda]". To see the cause, set TF_CPP_MIN_LOG_LEVEL=0.'
        )
    return f"{times}the CPU"


def precision(name: str) -> str:
    """Resolves "auto" to "bfloat16" on hardware with instructions for it, else to "float32"."""
    if name != "auto":
        return name
    if gpus := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        native = details.get("compute_capability", (0, 0)) >= (8, 0)
    else:
        features = Path("/proc/cpuinfo")
        native = features.exists() and "avx512_bf16" in features.read_text()
    return "bfloat16" if native else "float32"

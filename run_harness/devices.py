"""Which devices a job trains on, and in what precision."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from tensorflow.python.eager import context

from run_harness.errors import reading, require


def strategy(gpus: int = 1) -> tf.distribute.Strategy:
    """Spans the machines in `TF_CONFIG`, or else `gpus` of this one.

    With `TF_CONFIG`, call it before any other TensorFlow operation.
    """
    if os.environ.get("TF_CONFIG"):
        with reading("TF_CONFIG", "a cluster's description"):
            return _across_machines()
    if gpus == 1:
        return tf.distribute.get_strategy()
    found = tf.config.list_logical_devices("GPU")
    require(gpus <= len(found), f"--gpus={gpus}, but TensorFlow sees {len(found)} GPUs here.")
    return mirrored(*(device.name for device in found[:gpus]))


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


@contextlib.contextmanager
def without_memory_optimizer() -> Iterator[None]:
    """Keeps Grappler's memory pass away from the functions that are called inside.

    In a large graph it turns sums into temporary variables. Inside a `tf.while_loop` one of those
    can outlive its step, and the next fails with `AlreadyExistsError`. No public option stops it.
    """
    eager = context.context()
    usual = eager.function_call_options
    config = tf.compat.v1.ConfigProto.FromString(usual.config_proto_serialized)
    rewrites = config.graph_options.rewrite_options
    rewrites.memory_optimization = rewrites.NO_MEM_OPT
    eager.function_call_options = context.FunctionCallOptions(usual.executor_type, config)
    try:
        yield
    finally:
        eager.function_call_options = usual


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

"""All that is used of TensorFlow's and Keras's private parts. setup.py bounds their versions."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import control_flow_util

# The attributes of a function that Grappler is to optimize once, and not at each of its calls.
NOT_INLINED = {"_noinline": True}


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


def is_compiled_by_xla() -> bool:
    """Whether the function that is being traced, or one that calls it, has `jit_compile`."""
    return control_flow_util.GraphOrParentsInXlaContext(tf.compat.v1.get_default_graph())


@contextlib.contextmanager
def forward_pass(model: keras.Model) -> Iterator[None]:
    """Counts the block as one call of a model, so that `model.losses` has all that its layers add.

    Otherwise each call of an inner layer would clear what that layer had added before.
    """
    model._get_call_context()
    try:
        yield
    finally:
        model._maybe_reset_call_context()


def compute_loss(model: keras.Model, batch: Any, outputs: Any, training: bool) -> tf.Tensor:
    """Calls `model.compute_loss` as `fit` does, which allows an override without `training`."""
    return model._compute_loss(x=batch, y=None, y_pred=outputs, training=training)


def variable_index(optimizer: keras.optimizers.Optimizer, variable: Any) -> int:
    """Its place among the variables for which the optimizer was built."""
    return optimizer._get_variable_index(variable)


def adam_moments(optimizer: keras.optimizers.Adam, variable: Any) -> tuple[Any, Any]:
    """The running mean of a variable's gradient, and of its square."""
    index = variable_index(optimizer, variable)
    return optimizer._momentums[index], optimizer._velocities[index]


def layers_within(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """At any depth. Only a `keras.Model` lists its layers in public."""
    return layer._flatten_layers()

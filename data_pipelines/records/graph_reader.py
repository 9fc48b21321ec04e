"""Reads any record of some TFRecord files with graph operations alone."""

import os
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from data_pipelines.records.tfrecords import RecordFiles

Tensors = dict[str, tf.Tensor]

without_autograph = tf.autograph.experimental.do_not_convert


class GraphReader:
    """Starts a `TFRecordDataset` at a record's offset, so that no shuffle buffer is needed."""

    def __init__(self, records: RecordFiles) -> None:
        self._paths = tf.constant([os.fsencode(path) for path in records.paths])
        self._offsets = tf.constant(np.array(records.offsets, np.int64))
        self._starts = tf.constant(np.cumsum([0, *records.counts[:-1]]), tf.int64)
        self._remedy = os.fsencode(records.remedy)

    def read(self, index: tf.Tensor, decode: Callable[[tf.Tensor], Tensors]) -> Tensors:
        """Decodes a record into tensors of fixed shapes, or fails with the record's name."""
        variant = tf.raw_ops.TFRecordDatasetV2(
            filenames=tf.gather(self._paths, [self._file(index)]),
            compression_type="",
            buffer_size=2**16,
            byte_offsets=tf.gather(self._offsets, [index]),
        )
        records = tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))
        # TensorFlow's own errors do not say which file is damaged.
        decoded = records.take(1).map(without_autograph(decode)).ignore_errors()

        @without_autograph
        def fail(index: tf.Tensor) -> Tensors:
            self.require(False, index, b"is corrupt. " + self._remedy)
            specs = decoded.element_spec
            return {name: tf.zeros(spec.shape, spec.dtype) for name, spec in specs.items()}

        failure = tf.data.Dataset.from_tensors(index).map(fail)
        return decoded.concatenate(failure).take(1).get_single_element()

    def require(self, condition: tf.Tensor | bool, index: tf.Tensor, fault: str | bytes) -> None:
        """Unless a condition holds, stops the pipeline with a message that training passes on."""
        file = self._file(index)
        number = tf.as_string(index - self._starts[file] + 1)
        words = ["UserError: Record", number, "of", self._paths[file], fault]
        tf.debugging.Assert(condition, [tf.strings.join(words, " ")])

    def _file(self, index: tf.Tensor) -> tf.Tensor:
        return tf.searchsorted(self._starts, [index], side="right")[0] - 1

"""Calls a SavedModel's signatures, in a process that has nothing of ours.

Usage: python -I serving_client.py MODEL REQUESTS.json ANSWERS.npz
The requests are bodies for TensorFlow Serving's REST interface.
"""

import base64
import json
import sys

import numpy as np
import tensorflow as tf


def decode(entry):
    return base64.b64decode(entry["b64"]) if "b64" in entry else entry


model, answers = tf.saved_model.load(sys.argv[1]), {}
with open(sys.argv[2]) as file:
    requests = json.load(file, object_hook=decode)
for request in requests:
    name = request.get("signature_name", "serving_default")
    signature = model.signatures[name]
    specs = signature.structured_input_signature[1]
    inputs = {key: tf.constant(value, specs[key].dtype) for key, value in request["inputs"].items()}
    answers.update({f"{name}/{key}": value for key, value in signature(**inputs).items()})
assert {key.partition("/")[0] for key in answers} == set(model.signatures)
assert not {"mulmon_tf", "voxel_ige", "tensorflow_probability", "tensorflow_graphics"} & set(
    sys.modules
)
np.savez(sys.argv[3], **answers)

"""The training loop, its optimizers, and what it shows in TensorBoard."""

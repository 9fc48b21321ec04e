"""Our dataset folders, and the tf.data pipelines that feed training."""

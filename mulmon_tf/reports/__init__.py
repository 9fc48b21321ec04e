"""The pictures, masks and pages that `infer` and `sample` write."""

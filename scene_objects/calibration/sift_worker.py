"""A program that finds COLMAP's SIFT features in `grey.npy`, and writes `features.npz` beside it.

It has a process of its own, for the reasons that `colmap_worker` gives.
"""

import sys
import zlib  # noqa: F401
from pathlib import Path

import numpy as np


def main(folder: Path) -> None:
    import pycolmap

    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    options.sift.max_num_features, options.sift.peak_threshold = 1500, 0.003
    options.sift.max_num_orientations = 1
    extractor, found = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu), {}
    for number, grey in enumerate(np.load(folder / "grey.npy")):
        places, descriptors = extractor.extract_from_uint8_array(grey)
        found[f"places_{number}"] = np.reshape([(each.x, each.y) for each in places], (-1, 2))
        found[f"descriptors_{number}"] = np.asarray(descriptors.data)
    np.savez(folder / "features.npz", allow_pickle=False, **found)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

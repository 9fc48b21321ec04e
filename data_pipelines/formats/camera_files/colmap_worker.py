"""A program that runs COLMAP's structure from motion on a prepared folder.

It has a process of its own. Importing pycolmap takes over the handlers of fatal signals, and its
copy of zlib can crash Python's.

The folder has `images/GROUP/NUMBER.png` and `groups.json`, which gives each group of pictures from
one camera its SIMPLE_RADIAL parameters, or null. The largest model is written to `sparse`.
"""

import json
import sys
import zlib  # noqa: F401  # Loaded first, it keeps to its own functions.
from pathlib import Path
from typing import Any

_ALL_PAIRS = 40  # More pictures than this are matched only with some of those near in order.
_ENOUGH = 0.8  # The share of the pictures that makes a second attempt not worth its time.


def main(folder: Path) -> None:
    count = len(list(folder.glob("images/*/*.png")))
    models = []
    for thorough in (False, True):
        models += _attempt(folder, count, thorough)
        if any(model.num_reg_images() >= _ENOUGH * count for model in models):
            break
    if models:
        (folder / "sparse").mkdir()
        max(models, key=lambda model: model.num_reg_images()).write(folder / "sparse")


def _attempt(folder: Path, count: int, thorough: bool) -> list[Any]:
    """A thorough one takes fainter features, and matches again along the epipolar lines."""
    import pycolmap

    pycolmap.set_random_seed(0)
    work, pictures = folder / ("thorough" if thorough else "quick"), folder / "images"
    work.mkdir()
    database = work / "database.db"

    # More threads would number the pictures in the order that they finish.
    extraction = pycolmap.FeatureExtractionOptions(num_threads=1)
    extraction.sift.max_num_features = 4096 if thorough else 2048
    extraction.sift.peak_threshold = 0.002 if thorough else 0.004
    for group, camera in json.loads((folder / "groups.json").read_text()).items():
        names = sorted(f"{group}/{path.name}" for path in (pictures / group).iterdir())
        reader = pycolmap.ImageReaderOptions(camera_params=",".join(map(str, camera or [])))
        mode = pycolmap.CameraMode.SINGLE
        pycolmap.extract_features(database, pictures, names, mode, reader, extraction)

    # What stays in its place in the frame is a caption, or is fixed to the camera.
    verification = pycolmap.TwoViewGeometryOptions(filter_stationary_matches=True)
    verification.ransac.random_seed = 0
    matching = pycolmap.FeatureMatchingOptions(guided_matching=thorough)
    match = pycolmap.match_exhaustive if count <= _ALL_PAIRS else pycolmap.match_sequential
    match(database, matching, verification_options=verification)

    mapping = pycolmap.IncrementalPipelineOptions(
        min_model_size=3, max_num_models=5, extract_colors=False, num_threads=1, random_seed=0
    )
    return list(pycolmap.incremental_mapping(database, pictures, work, mapping).values())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

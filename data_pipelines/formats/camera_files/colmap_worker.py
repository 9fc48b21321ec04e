"""A program that runs COLMAP's structure from motion on a prepared folder.

It has a process of its own. Importing pycolmap takes over the handlers of fatal signals, and its
copy of zlib can crash Python's.

The folder has `images/GROUP/NUMBER.png`. The job is one line of JSON on the standard input, with
`threads`, `longest_side` and `groups`, which gives each group of pictures from one camera its
SIMPLE_RADIAL parameters, or null. The largest model is written to `sparse`, and each line of the
standard output is a stage with the number of pictures that have passed it.

When the standard input closes, as it does if the parent is killed, it removes the folder and ends.
"""

import itertools
import json
import os
import shutil
import sys
import threading
import zlib  # noqa: F401  # Loaded first, it keeps to its own functions.
from pathlib import Path
from typing import Any

import numpy as np

_ALL_PAIRS = 40  # More pictures than this are matched only with some of those near in order.
_RETRIED_PAIRS = 1000
_ENOUGH = 0.8  # The share of the pictures that makes a second attempt not worth its time.
_OTHER_ZOOM = 0.05  # Focal lengths that differ by less are taken for one.
_SIGNIFICANT = 50  # The fall in squared error, in mean ones, that justifies a parameter.
_SMALL = 512  # Pictures up to this side have too few features, unless they are upsampled.


def main(folder: Path, job: dict[str, Any]) -> None:
    count = len(list(folder.glob("images/*/*.png")))
    models = []
    for thorough in (False, True):
        database = folder / ("thorough.db" if thorough else "quick.db")
        _extract(database, job, thorough)
        _match(database, job["threads"], count, thorough)
        largest = _map(database)[:1]
        placed = {n for model in largest for n in model.reg_image_ids()}
        if len(placed) < (_ENOUGH * count if thorough else count):
            _match_unplaced(database, job["threads"], placed)
            largest = [max(both, key=_size)] if (both := largest + _map(database)) else []
        models += [_zoomed(model, database, job["groups"]) for model in largest]
        if any(model.num_reg_images() >= _ENOUGH * count for model in models):
            break
    if models:
        model = max(models, key=_size)
        for number in [n for n, point in model.points3D.items() if point.track.length() < 3]:
            model.delete_point3D(number)  # No third view confirms it.
        (folder / "sparse").mkdir()
        model.write(folder / "sparse")


def _extract(database: Path, job: dict[str, Any], thorough: bool) -> None:
    """A thorough attempt upsamples the pictures, which takes four times as long."""
    import pycolmap

    pictures, names, threads = database.with_name("images"), [], job["threads"]
    pycolmap.Database.open(database).close()
    for group, camera in job["groups"].items():  # Threads would number them as they finish.
        members = sorted(f"{group}/{path.name}" for path in (pictures / group).iterdir())
        reader = pycolmap.ImageReaderOptions(camera_params=",".join(map(str, camera or [])))
        pycolmap.import_images(database, pictures, pycolmap.CameraMode.SINGLE, members, reader)
        names += members
    options = pycolmap.FeatureExtractionOptions(num_threads=threads)
    options.sift.max_num_features = 4096
    options.sift.peak_threshold = 0.002
    options.sift.first_octave = -1 if thorough or job["longest_side"] <= _SMALL else 0
    for start in range(0, len(names), 4 * threads):
        print("features", start, flush=True)
        batch = names[start : start + 4 * threads]
        pycolmap.extract_features(database, pictures, batch, extraction_options=options)


def _match(database: Path, threads: int, count: int, thorough: bool) -> None:
    """A thorough attempt matches again along the epipolar lines."""
    import pycolmap

    print("matching", 0, flush=True)
    match = pycolmap.match_exhaustive if count <= _ALL_PAIRS else pycolmap.match_sequential
    match(database, **_matching_options(threads, guided=thorough))


def _match_unplaced(database: Path, threads: int, placed: set[int]) -> None:
    """Matches each picture that is not placed with the others again, along the epipolar lines."""
    import pycolmap

    print("matching", len(placed), flush=True)
    with pycolmap.Database.open(database) as stored:
        names = {image.image_id: image.name for image in stored.read_all_images()}
        pairs = [pair for pair in itertools.combinations(names, 2) if not placed.issuperset(pair)]
        pairs = sorted(pairs, key=lambda pair: abs(pair[0] - pair[1]))[:_RETRIED_PAIRS]
        for pair in pairs:
            stored.delete_matches(*pair)
            stored.delete_two_view_geometry(*pair)
    listing = database.with_name("pairs.txt")
    listing.write_text("".join(f"{names[a]} {names[b]}\n" for a, b in pairs))
    pairing = pycolmap.ImportedPairingOptions(match_list_path=listing)
    options = _matching_options(threads, guided=True)
    options["matching_options"].sift.max_ratio = 0.85  # A wide step leaves few distinct matches.
    options["verification_options"].ransac.max_num_trials = 2000
    pycolmap.match_image_pairs(database, pairing_options=pairing, **options)


def _matching_options(threads: int, guided: bool) -> dict[str, Any]:
    import pycolmap

    # What stays in its place in the frame is a caption, or is fixed to the camera.
    verification = pycolmap.TwoViewGeometryOptions(filter_stationary_matches=True)
    verification.ransac.random_seed = 0
    if not guided:  # Pairs that share nothing use up every trial.
        verification.ransac.max_num_trials = 1000
    matching = pycolmap.FeatureMatchingOptions(guided_matching=guided, num_threads=threads)
    return {"matching_options": matching, "verification_options": verification}


def _size(model: Any) -> int:
    return model.num_reg_images()


def _map(database: Path) -> list[Any]:
    """Returns the models, the largest first."""
    import pycolmap

    pycolmap.set_random_seed(0)
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=3, max_num_models=5, extract_colors=False, num_threads=1, random_seed=0
    )
    # Across a wide step between two photos, few points are seen three times.
    options.triangulation.ignore_two_view_tracks = False
    options.mapper.abs_pose_min_num_inliers = 15
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.4
    options.ba_global_function_tolerance, options.ba_local_function_tolerance = 1e-6, 1e-4
    placed = itertools.count(3)
    models = pycolmap.incremental_mapping(
        database,
        database.with_name("images"),
        database.with_suffix(""),
        options,
        next_image_callback=lambda: print("mapping", next(placed), flush=True),
    )
    return sorted(models.values(), key=_size, reverse=True)


def _zoomed(model: Any, database: Path, groups: dict[str, Any]) -> Any:
    """Maps again if some photos prove to be zoomed, since the wrong lens rejected good matches."""
    import pycolmap

    split = _with_own_zooms(model, groups)
    if len(_cameras(split)) == len(_cameras(model)):
        return model
    again = database.with_stem(f"{database.stem}-zoomed")
    shutil.copy(database, again)
    with pycolmap.Database.open(again) as stored:
        stored.clear_frames()
        stored.clear_rigs()
        numbers: dict[object, tuple[int, int]] = {}
        for image in stored.read_all_images():
            is_placed = split.exists_image(image.image_id)
            camera = (
                split.images[image.image_id].camera
                if is_placed
                else stored.read_camera(image.camera_id)
            )
            key = camera.camera_id if is_placed else image.name
            if key not in numbers:
                rig, number = pycolmap.Rig(), stored.write_camera(camera)
                rig.add_ref_sensor(pycolmap.sensor_t(pycolmap.SensorType.CAMERA, number))
                numbers[key] = number, stored.write_rig(rig)
            image.camera_id, rig_number = numbers[key]
            stored.update_image(image)
            frame = pycolmap.Frame(rig_id=rig_number)
            frame.add_data_id(image.data_id)
            stored.write_frame(frame)
    better = [each for each in _map(again) if each.num_reg_images() >= split.num_reg_images()]
    return _with_own_zooms(better[0], groups) if better else split


def _with_own_zooms(model: Any, groups: dict[str, Any]) -> Any:
    """Splits a camera without EXIF, if its pictures fit much better with other focal lengths."""
    shared = {n: (model.images[n].name.partition("/")[0], 0) for n in model.reg_image_ids()}
    unknown = [n for n, (group, _) in shared.items() if groups[group] is None]
    if not unknown:
        return model
    separate = shared | {n: (shared[n][0], n) for n in unknown}
    free = _adjusted(model, separate, distortion=False)
    focal = {n: np.log(abs(free.images[n].camera.focal_length)) for n in unknown}
    order = sorted(unknown, key=lambda n: (shared[n], focal[n]))
    pairs = [(a, b) for a, b in itertools.pairwise(order) if shared[a] == shared[b]]
    gaps = {b: focal[b] - focal[a] for a, b in pairs if focal[b] - focal[a] > _OTHER_ZOOM}

    def split(starts: set[int]) -> Any:
        cameras = dict(shared)
        for before, n in pairs:
            cameras[n] = separate[n] if n in starts else cameras[before]
        if not starts and len(_cameras(model)) == len(set(shared.values())):
            return model
        plain, distorted = (_adjusted(free, cameras, distortion) for distortion in (False, True))
        return distorted if _is_better(distorted, plain, len(_cameras(plain))) else plain

    starts = set(gaps)
    best = split(starts)
    for n in sorted(gaps, key=lambda n: gaps[n]):
        if not _is_better(best, simpler := split(starts - {n})):
            best, starts = simpler, starts - {n}
    is_spread = np.ptp(list(focal.values())) > 3 * _OTHER_ZOOM  # A gradual zoom leaves no gaps.
    return free if is_spread and _is_better(free, best) else best


def _is_better(model: Any, simpler: Any, added: int = 0) -> bool:
    """Whether it earns its added parameters, which by default are its further focal lengths."""
    added = added or len(_cameras(model)) - len(_cameras(simpler))
    errors = _squared_errors(model)
    fall = _squared_errors(simpler).sum() - errors.sum()
    return added > 0 and fall > _SIGNIFICANT * added * errors.mean()


def _cameras(model: Any) -> set[int]:
    return {model.images[n].camera_id for n in model.reg_image_ids()}


def _adjusted(model: Any, cameras: dict[int, tuple[str, int]], distortion: bool) -> Any:
    """A copy after bundle adjustment, in which pictures with equal keys share a camera."""
    import pycolmap

    copy = pycolmap.Reconstruction()
    numbers: dict[tuple[str, int], int] = {}
    for n, key in cameras.items():
        image = model.images[n]
        if key not in numbers:
            numbers[key] = len(numbers) + 1
            camera = pycolmap.Camera(image.camera.todict() | {"camera_id": numbers[key]})
            camera.params = [*camera.params[:3], 0]  # A wrong focal length distorts the estimate.
            copy.add_camera_with_trivial_rig(camera)
        places = np.array([point.xy for point in image.points2D])
        own = pycolmap.Image(image.name, places, numbers[key], n)
        copy.add_image_with_trivial_frame(own, image.cam_from_world())
    for point in model.points3D.values():
        copy.add_point3D(point.xyz, point.track)
    options = pycolmap.BundleAdjustmentOptions(refine_extra_params=distortion, print_summary=False)
    options.ceres.solver_options.num_threads = 1
    options.ceres.solver_options.function_tolerance = 1e-6
    pycolmap.bundle_adjustment(copy, options)
    return copy


def _squared_errors(model: Any) -> np.ndarray:
    """Of each observation, in pixels. The mapper has dropped those beyond four."""
    errors = []
    for image in (model.images[n] for n in model.reg_image_ids()):
        seen = image.get_observation_points2D()
        points = np.array([model.points3D[each.point3D_id].xyz for each in seen]).reshape(-1, 3)
        places = image.camera.img_from_cam(image.cam_from_world() * points)
        errors.append(np.square(places - np.reshape([each.xy for each in seen], (-1, 2))).sum(-1))
    return np.fmin(np.concatenate(errors), 16)


def _end_with_parent(folder: Path) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    for _ in range(3):  # COLMAP may write another file meanwhile.
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    work, line = Path(sys.argv[1]), sys.stdin.readline()
    if not line.endswith("\n"):
        _end_with_parent(work)
    watcher = threading.Thread(target=_end_with_parent, args=[work], daemon=True)
    watcher.start()
    try:
        main(work, json.loads(line))
        print("done", 0, flush=True)
    except BrokenPipeError:
        pass
    watcher.join()

"""Recognises a capture of any format, and opens it."""

from pathlib import Path

from data_pipelines.captures.capture import Capture
from data_pipelines.formats.camera_files import photos, scene_folders, videos
from run_harness.errors import UserError, require
from run_harness.storage.files import PathLike


def open_capture(
    path: PathLike, split: str | None = None, video_frames: int = videos.FRAMES
) -> Capture:
    """Opens the pictures of one scene with their cameras, at full size and in their own frame.

    Pictures are decoded only when they are asked for. Those without cameras are placed by COLMAP
    first, which takes about a second for each. A picture that is missing or has no pose is left out
    with a warning.

        for view in open_capture("desk"):
            small = view.lens.shrunk(400).pinhole()
            picture = view.lens.redraw(view.pixels(), small)  # Without distortion.
            camera = small.camera(view.pose)
            mask = small.redraw(segment(picture, camera), view.lens, labels=True)  # At full size.

    Args:
        path: A folder with a `viewpoints.csv`, a nerfstudio or instant-ngp folder, a COLMAP project
            or model, a BOP scene, an export of Polycam or Stray Scanner, an LLFF or IDR folder, a
            TUM sequence, or the camera file of any of these; or else photos or a video.
        split: Keeps only the views of `transforms_train.json`, or of another split's file.
        video_frames: How many frames to take from a video.

    Raises:
        UserError: If it is none of these, is damaged, or fewer than three pictures can be placed.
    """
    root = Path(path)
    require(root.exists(), f"{root} does not exist. Check the path.")
    if scene := scene_folders.recognise(root):
        return scene.read(split, video_frames)
    inner = scene_folders.find(root)
    if len(inner) == 1:
        return scene_folders.read(inner[0], split, video_frames)
    require(
        not inner, f"{root} holds {len(inner)} captures. Name one, such as {inner and inner[0]}."
    )
    if photos.recognise(root) or photos.in_subfolders(root):
        require(not split, f"{root} has no splits.")
        return photos.read(root, video_frames)
    raise UserError(
        f"{root} is no capture that can be recognised. Give a folder of photos, a video, or "
        "pictures with a transforms.json, a viewpoints.csv, or the cameras of COLMAP, BOP, "
        "Polycam, Stray Scanner, LLFF, IDR or TUM. Unpack an archive first."
    )

from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["data_pipelines", "mulmon_tf", "run_harness", "scene_objects", "voxel_ige"]

setup(
    name="inverse-graphics-tf",
    version="0.1.0",
    description="MulMON and IGE-Net in TensorFlow: 3D structure from images",
    long_description=Path(__file__).with_name("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=[f"{name}*" for name in PACKAGES]),
    package_data={
        "": ["py.typed", "*.pyi"],
        "run_harness.report": ["page.html"],
        "scene_objects.export": ["page.html", "viewer.js"],
        "scene_objects.completion": ["pretrained/*.json", "pretrained/checkpoints/*.h5"],
        "mulmon_tf": ["pretrained/**/*.json", "pretrained/**/*.h5", "samples/*/*"],
        "voxel_ige": ["pretrained/*/*.json", "pretrained/*/checkpoints/*.h5", "samples/*"],
    },
    install_requires=[
        "absl-py>=2.5",
        "av>=18",  # Videos.
        "coacd>=1.0.14",  # Convex decomposition.
        "DracoPy>=2.2",
        "drjit>=1.5",
        "filelock>=4.7",
        "google-crc32c>=1.9",
        "h5py>=3.14",
        "huggingface_hub>=2.8",
        "indexed_gzip>=1.10",
        "jaxtyping>=0.3",  # Shapes in annotations. It does not need JAX.
        "jinja2>=3.1",
        "joblib>=1.6",
        "json-with-comments>=1.3",
        "keras>=3.16,<3.17",  # See run_harness/internals.py.
        "lazy-loader>=0.4",
        "manifold3d>=4",
        "mapbox_earcut>=2.1",
        "matplotlib>=3.11",
        "meshopt>=0.1",
        "mitsuba>=3.9,<3.10",
        "networkx>=3.6",  # trimesh's smooth shading.
        "numba>=0.68",
        "numpy>=2.4",
        "opencv-python-headless>=5.1",  # ArUco and AprilTag markers.
        "pillow>=13",
        "pillow-heif>=1.9",
        'pycolmap>=4.2; platform_machine != "aarch64"',  # It has no wheel for Linux on ARM.
        "PyYAML>=6",
        "safetensors>=0.8",
        "scikit-image>=0.26",
        "scikit-learn>=1.9",
        "scipy>=1.17",
        "setuptools>=65",  # tensorflow-probability imports distutils, which Python 3.12 lacks.
        "tensorboard>=2.22,<2.23",
        "tensorflow>=2.22,<2.23",
        "tensorflow-graphics>=2020.5.20",  # BUILD.md says which version a platform gets.
        "tensorflow-probability>=0.25,<0.26",
        "tf-keras>=2.22,<2.23",  # tensorflow-probability needs it, at TensorFlow's version.
        "threadpoolctl>=3",
        "tqdm>=4.70",
        "trimesh>=5.2",
        "webencodings>=0.6",
        "xatlas>=0.0.11",
    ],
    extras_require={
        "torch": ["torch>=2.13"],
        "test": ["hypothesis", "mujoco", "mypy", "playwright", "pytest", "pytest-xdist", "ruff"],
    },
    entry_points={
        "console_scripts": [
            "data-pipelines = data_pipelines.__main__:main",
            "mulmon = mulmon_tf.__main__:main",
            "scene-objects = scene_objects.__main__:main",
            "voxel-ige = voxel_ige.__main__:main",
        ]
    },
)

"""MulMON for notebooks and robots: observe a view at a time, and predict at any point."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from data_pipelines import images
from data_pipelines.cameras import viewpoints
from data_pipelines.cameras.pinhole import Cameras
from data_pipelines.scenes.scene import Scene
from mulmon_tf.model_configs import ModelConfig
from mulmon_tf.scene_model import SceneModel
from run_harness.errors import require

_VIEWS_AT_ONCE = 10
_LARGEST = 2048


@dataclasses.dataclass(frozen=True)
class Prediction:
    """A scene from one viewpoint or, with one more axis in front, from several.

    Attributes:
        image: In 0..1.
        segmentation: The slot of each pixel.
        masks: They sum to 1 over the slots.
        components: Each slot's colour and alpha as if nothing hid it.
        uncertainty: The picture's variance over samples, summed over channels.
    """

    image: Float[np.ndarray, "*views size size 3"]
    segmentation: Int[np.ndarray, "*views size size"]
    masks: Float[np.ndarray, "*views slots size size"]
    components: Float[np.ndarray, "*views slots size size 4"]
    uncertainty: Float[np.ndarray, "*views size size"] | None = None

    @classmethod
    def stacked(cls, predictions: Sequence[Self]) -> Self:
        """Joins the predictions of single viewpoints."""
        names = [name for name, value in vars(predictions[0]).items() if value is not None]
        return cls(**{n: np.stack([getattr(each, n) for each in predictions]) for n in names})


class Observer:
    """A belief about one scene, which starts at the prior. Its memory does not grow with views.

    >>> scene = data_pipelines.open_scenes("data/cle-mv", "test").read(0)
    >>> observer = mulmon_tf.Observer(mulmon_tf.load()).observe(scene.images[0], scene.cameras[0])
    >>> observer.predict(scene.cameras[1]).segmentation.shape
    (64, 64)

    Args:
        model: A trained model.
        num_slots: K. Like the next two, it defaults to the model's.
        num_steps: L.
        information_gain: α_IG.
        seed: With the same seed and views, the results repeat exactly.
        smooth: Whether `observe_scene` revisits its views. The `quick` and `fused` variants do by
            default, and the published ones do not.
    """

    def __init__(
        self,
        model: SceneModel,
        num_slots: int | None = None,
        num_steps: int | None = None,
        information_gain: float | None = None,
        seed: int = 0,
        smooth: bool | None = None,
    ) -> None:
        given = {
            "num_slots": num_slots,
            "num_steps": num_steps,
            "information_gain": information_gain,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        require(seed < 2**63, f"--seed={seed} must be below 2^63.")
        self.model, self.seed = model, seed
        require(
            model.finds_objects or not changes,
            f"{model.title} has no slots or inner loop. Leave out --{' and --'.join(changes)}.",
        )
        require(
            not smooth or (model.finds_objects and model.relates_views),
            f"{model.title} has no slots that its views share. Leave out --smooth.",
        )
        self.smooths = model.config.record.smooths if smooth is None else smooth
        self.config: ModelConfig = dataclasses.replace(model.config, **changes)  # type: ignore[arg-type]
        self.belief: np.ndarray = model.initial_belief(1, self.config.num_slots).numpy()[0]
        self.num_observed = 0

    @property
    def mean(self) -> np.ndarray:
        """Of each slot's latent: [slots, z_dims]."""
        return np.split(self.belief, 2, -1)[0]

    @property
    def stddev(self) -> np.ndarray:
        """The marginal one of each entry of each slot's latent: [slots, z_dims]."""
        return self.posterior.stddev().numpy()

    @property
    def posterior(self) -> Any:
        """The belief as a TFP distribution, of batch shape [slots] and event shape [z_dims]."""
        return self.model.posterior(tf.constant(self.belief))

    def for_scene(self, index: int) -> Self:
        """Returns a copy whose noise is independent of that for a source's other scenes."""
        twin = self.copy()
        twin.seed = int(np.random.default_rng([self.seed, index]).integers(2**31))
        return twin

    def copy(self) -> Self:
        """Returns an observer that goes on from this belief on its own."""
        twin = copy.copy(self)
        twin.belief = self.belief.copy()
        return twin

    def observe(self, image: np.ndarray, viewpoint: Cameras | ArrayLike) -> Self:
        """Learns from one more view.

        Args:
            image: [height, width, 3 or 4], uint8 or floats in 0..1. Its central square is resized.
            viewpoint: Its camera, or a vector in the model's encoding.
        """
        require(
            image.ndim == 3 and image.shape[-1] in (3, 4) and np.isfinite(image).all(),
            f"A picture must be finite numbers [height, width, 3 or 4]; this is {image.shape}.",
        )
        if isinstance(viewpoint, Cameras):
            viewpoint = viewpoint.cropped(*images.central_square(*image.shape[:2]))
        size = self.config.image_size
        if image.shape != (size, size, 3):
            image = images.resize(images.flatten(images.to_bytes(image)), size)
        vector = self._encode(viewpoint).reshape(1, -1)
        require(vector.shape[1] == self.config.viewpoint_size, "observe takes one viewpoint.")
        belief = tf.constant(self.belief[None])
        noise = self.model.view_noise(belief, self.seed, self.num_observed, self.config.num_steps)
        gain = tf.constant(self.config.information_gain, tf.float32)
        posterior = self.model.observe(belief, images.to_floats(image)[None], vector, noise, gain)
        self.belief = posterior.numpy()[0]
        self.num_observed += 1
        return self

    def observe_scene(self, scene: Scene) -> Self:
        """Observes all views of a scene: jointly if it `smooths`, and otherwise in turn."""
        scene = scene.resized(self.config.image_size)
        vectors = self.viewpoints_of(scene)
        if not self.smooths:
            for image, vector in zip(scene.images, vectors, strict=True):
                self.observe(image, vector)
            return self
        given = self.belief[None], images.to_floats(scene.images)[None], vectors[None]
        settings = self.seed, self.config.num_steps, self.config.information_gain
        self.belief = self.model.smooth(*given, *settings).numpy()[0]
        self.num_observed += len(scene)
        return self

    def viewpoints_of(self, scene: Scene) -> np.ndarray:
        """A scene's viewpoints in the model's encoding."""
        return self._encode(scene.encoded_viewpoints(self.config.viewpoint_encoding), scene.name)

    def predict(
        self, viewpoint: Cameras | ArrayLike, uncertainty: bool = True, size: int | None = None
    ) -> Prediction:
        """Decodes the posterior's mean from one viewpoint, or from a list of them.

        The uncertainty takes twenty more decodes, so leave it out where it is not needed. `size`
        is the pictures' side, if not as trained.
        """
        vectors, seed, drawn = self._encode(viewpoint), tf.constant(self.seed), self._drawn_at(size)
        pieces = []
        for belief, chunk in self._in_batches(vectors, 1 if drawn else _VIEWS_AT_ONCE):
            piece = dict(self.model.render(np.split(belief, 2, -1)[0], chunk, **drawn))
            if uncertainty:
                piece["uncertainty"] = self.model.uncertainty(belief, chunk, seed, **drawn)
            pieces.append(piece)
        joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        return Prediction(
            **{
                name: each.reshape(vectors.shape[:-1] + each.shape[1:])
                for name, each in joined.items()
            }
        )

    def mean_uncertainty(self, viewpoint: Cameras | ArrayLike) -> np.ndarray:
        """The uncertainty of each viewpoint, averaged over its pixels."""
        vectors, seed = self._encode(viewpoint), tf.constant(self.seed)
        maps = [self.model.uncertainty(*each, seed) for each in self._in_batches(vectors)]
        return np.concatenate(maps).mean((1, 2)).reshape(vectors.shape[:-1])

    def rank_viewpoints(self, candidates: Cameras | ArrayLike) -> list[int]:
        """Orders candidates for the next view by index, the most uncertain first."""
        return np.argsort(-self.mean_uncertainty(candidates), kind="stable").tolist()

    def _drawn_at(self, size: int | None) -> dict[str, int]:
        """What the model must be told of a size."""
        if size is None or size == self.config.image_size:
            return {}
        require(
            self.config.record.selects_pixels,
            f"The {self.config.variant} variant draws only at {self.config.image_size} pixels.",
        )
        require(1 <= size <= _LARGEST, f"size={size} must be in 1..{_LARGEST}.")
        return {"size": int(size)}

    def _in_batches(
        self, vectors: np.ndarray, count: int = _VIEWS_AT_ONCE
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few viewpoints at a time, with a copy of the belief for each."""
        rows = vectors.reshape(-1, vectors.shape[-1])
        for start in range(0, len(rows), count):
            chunk = rows[start : start + count]
            yield np.repeat(self.belief[None], len(chunk), 0), chunk

    def _encode(self, viewpoint: Cameras | ArrayLike, source: str = "The input") -> np.ndarray:
        encoding, size = self.config.viewpoint_encoding, self.config.viewpoint_size
        if isinstance(viewpoint, Cameras):
            require(
                encoding not in viewpoints.STORED,
                f"This model takes '{encoding}' vectors of {size} numbers, and not cameras.",
            )
            viewpoint = viewpoints.encode(viewpoint, encoding)
        vectors = np.atleast_1d(np.asarray(viewpoint, np.float32))
        require(
            vectors.shape[-1] == size,
            f"{source} has viewpoints of {vectors.shape[-1]} numbers, and the model takes {size} "
            f"('{encoding}'). Use a model that was trained on this kind of data.",
        )
        require(np.isfinite(vectors).all(), f"{source} has a viewpoint that is not a number.")
        return vectors

"""Inception-V4 (Szegedy et al. 2016), without its classifier. Its layers have timm's names."""

import dataclasses
from typing import Any

import keras
from keras import layers

from data_pipelines.shapes.shape import IMAGE_SIZE

_ROW, _COLUMN = (1, 7), (7, 1)


@dataclasses.dataclass(frozen=True)
class _Blocks:
    """The paper's figures 3 to 8. What it marks "V" has the padding `trim`."""

    trim: str

    def unit(
        self, maps: Any, name: str, filters: int, kernel: Any, stride: int = 1, trims: bool = False
    ) -> Any:
        padding = self.trim if trims or stride > 1 else "same"
        maps = layers.Conv2D(filters, kernel, stride, padding, use_bias=False, name=f"{name}.conv")(
            maps
        )
        return layers.ReLU()(layers.BatchNormalization(epsilon=1e-3, name=f"{name}.bn")(maps))

    def chain(self, maps: Any, name: str, *units: tuple[Any, ...]) -> Any:
        for number, unit in enumerate(units):
            maps = self.unit(maps, f"{name}.{number}", *unit)
        return maps

    def halved(self, maps: Any) -> Any:
        return layers.MaxPool2D(3, 2, self.trim)(maps)

    def averaged(self, maps: Any, name: str, filters: int) -> Any:
        return self.unit(
            layers.AveragePooling2D(3, 1, "same")(maps), f"{name}.branch3.1", filters, 1
        )

    def stem(self, maps: Any) -> tuple[Any, Any, Any]:
        """Returns the last maps at a half, a quarter and an eighth of the picture's side."""
        half = self.chain(maps, "features", (32, 3, 2), (32, 3, 1, True), (64, 3))
        maps = _join(self.halved(half), self.unit(half, "features.3.conv", 96, 3, 2))
        quarter = _join(
            self.chain(maps, "features.4.branch0", (64, 1), (96, 3, 1, True)),
            self.chain(
                maps, "features.4.branch1", (64, 1), (64, _ROW), (64, _COLUMN), (96, 3, 1, True)
            ),
        )
        return (
            half,
            quarter,
            _join(self.unit(quarter, "features.5.conv", 192, 3, 2), self.halved(quarter)),
        )

    def inception_a(self, maps: Any, name: str) -> Any:
        return _join(
            self.unit(maps, f"{name}.branch0", 96, 1),
            self.chain(maps, f"{name}.branch1", (64, 1), (96, 3)),
            self.chain(maps, f"{name}.branch2", (64, 1), (96, 3), (96, 3)),
            self.averaged(maps, name, 96),
        )

    def reduction_a(self, maps: Any, name: str) -> Any:
        return _join(
            self.unit(maps, f"{name}.branch0", 384, 3, 2),
            self.chain(maps, f"{name}.branch1", (192, 1), (224, 3), (256, 3, 2)),
            self.halved(maps),
        )

    def inception_b(self, maps: Any, name: str) -> Any:
        deep = (192, 1), (192, _COLUMN), (224, _ROW), (224, _COLUMN), (256, _ROW)
        return _join(
            self.unit(maps, f"{name}.branch0", 384, 1),
            self.chain(maps, f"{name}.branch1", (192, 1), (224, _ROW), (256, _COLUMN)),
            self.chain(maps, f"{name}.branch2", *deep),
            self.averaged(maps, name, 128),
        )

    def reduction_b(self, maps: Any, name: str) -> Any:
        return _join(
            self.chain(maps, f"{name}.branch0", (192, 1), (192, 3, 2)),
            self.chain(maps, f"{name}.branch1", (256, 1), (256, _ROW), (320, _COLUMN), (320, 3, 2)),
            self.halved(maps),
        )

    def inception_c(self, maps: Any, name: str) -> Any:
        shallow = self.unit(maps, f"{name}.branch1_0", 384, 1)
        deep = self.unit(maps, f"{name}.branch2_0", 384, 1)
        deep = self.unit(deep, f"{name}.branch2_1", 448, (3, 1))
        deep = self.unit(deep, f"{name}.branch2_2", 512, (1, 3))
        return _join(
            self.unit(maps, f"{name}.branch0", 256, 1),
            self.unit(shallow, f"{name}.branch1_1a", 256, (1, 3)),
            self.unit(shallow, f"{name}.branch1_1b", 256, (3, 1)),
            self.unit(deep, f"{name}.branch2_3a", 256, (1, 3)),
            self.unit(deep, f"{name}.branch2_3b", 256, (3, 1)),
            self.averaged(maps, name, 256),
        )


def _join(*branches: Any) -> Any:
    return layers.Concatenate()(list(branches))


def inception_v4(size: int = IMAGE_SIZE, trim: str = "same") -> keras.Model:
    """Padded throughout, so that the taps halve exactly; `trim="valid"` is the paper's network."""
    blocks, pictures = _Blocks(trim), keras.Input((size, size, 3))
    half, quarter, maps = blocks.stem(layers.Rescaling(2, -1)(pictures))
    taps, number = [half, quarter], 6
    for stage in (
        [blocks.inception_a] * 4,
        [blocks.reduction_a] + [blocks.inception_b] * 7,
        [blocks.reduction_b] + [blocks.inception_c] * 3,
    ):
        for block in stage:
            maps, number = block(maps, f"features.{number}"), number + 1
        taps.append(maps)
    return keras.Model(pictures, taps[::-1])

"""Where a trained model came from, which every output states."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Origin:
    """A model's run, and the range of cameras and a few viewpoints that it was trained on."""

    model: str
    variant: str
    run: str = "untrained"
    step: int = 0
    camera_ranges: Mapping[str, list[float]] = dataclasses.field(default_factory=dict)
    viewpoints: Sequence[Sequence[float]] = ()

    def __str__(self) -> str:
        return f"{self.model}, variant {self.variant}, run {self.run}, step {self.step:,}"

    def as_dict(self) -> dict[str, Any]:
        return {"model": self.model, "variant": self.variant, "run": self.run, "step": self.step}

    def warn_unfamiliar(self, source: object, differences: Sequence[str]) -> None:
        """Warns that an input is far from the training data, if any difference is listed."""
        if differences:
            _LOG.warning(
                "%s is unlike the model's training data: %s. Expect poor results, or fine-tune.",
                source,
                "; ".join(differences),
            )

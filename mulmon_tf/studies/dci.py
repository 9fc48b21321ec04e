"""Disentanglement, completeness and informativeness (Eastwood and Williams, 2018)."""

import dataclasses

import numpy as np
from scipy.stats import entropy
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import scale

from run_harness.errors import require

_DEPTHS = (2, 4, 6, 8, 12, 16)
LEAST_EXAMPLES = 30


@dataclasses.dataclass(frozen=True)
class Dci:
    """The three scores, and the [code, factor] importance of each code to each factor's forest."""

    disentanglement: float
    completeness: float
    informativeness: float
    importance: np.ndarray


def dci(codes: np.ndarray, factors: np.ndarray, seed: int = 0) -> Dci:
    """Fits a forest from [examples, codes] to each of [examples, factors], split 8:1:1."""
    count = len(codes)
    require(count >= LEAST_EXAMPLES, f"DCI needs {LEAST_EXAMPLES} objects or more, not {count}.")
    require(factors.shape[1] > 1, "DCI needs at least two factors that vary.")
    codes, factors = scale(codes.astype(float)), scale(factors.astype(float))
    order = np.random.default_rng(seed).permutation(count)
    train, validation, test = np.split(order, [8 * count // 10, 9 * count // 10])
    importances, errors = [], []
    for factor in factors.T:
        forests = [
            RandomForestRegressor(10, max_depth=depth, random_state=seed).fit(
                codes[train], factor[train]
            )
            for depth in _DEPTHS
        ]
        held_out = [_rmse(forest, codes[validation], factor[validation]) for forest in forests]
        best = forests[int(np.argmin(held_out))]
        importances.append(best.feature_importances_)
        errors.append(_rmse(best, codes[test], factor[test]))
    importance = np.transpose(importances) + 1e-11
    by_code, by_factor = (1 - entropy(importance, base=importance.shape[a], axis=a) for a in (1, 0))
    return Dci(
        disentanglement=float(np.average(by_code, weights=importance.sum(1))),
        completeness=float(by_factor.mean()),
        informativeness=float(1 - np.mean(errors)),
        importance=importance,
    )


def _rmse(forest: RandomForestRegressor, codes: np.ndarray, factor: np.ndarray) -> float:
    return float(np.sqrt(np.square(forest.predict(codes) - factor).mean()))

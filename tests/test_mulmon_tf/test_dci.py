import numpy as np
from scipy.stats import special_ortho_group

from mulmon_tf.studies.dci import dci

FACTORS = np.random.default_rng(0).uniform(size=(600, 4))


def test_a_permutation_of_the_factors_scores_near_1():
    result = dci(
        np.column_stack([FACTORS[:, [2, 0, 3, 1]] * [3, -1, 1, 9], np.zeros(600)]), FACTORS
    )
    assert min(result.disentanglement, result.completeness, result.informativeness) > 0.97
    assert result.importance.argmax(0).tolist() == [1, 3, 0, 2]


def test_a_rotation_is_informative_but_entangled_and_noise_is_neither():
    rotated = dci(FACTORS @ special_ortho_group.rvs(4, random_state=0), FACTORS)
    assert max(rotated.disentanglement, rotated.completeness) < 0.55
    assert rotated.informativeness > 0.6
    assert dci(np.random.default_rng(1).normal(size=(600, 4)), FACTORS).informativeness < 0.1

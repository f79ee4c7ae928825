import numpy as np
import pytest

from fungiml.features.arrays import group_sum


@pytest.mark.parametrize("rows", [0, 1, 7, 300])
def test_groups_of_any_size_are_summed_and_those_without_rows_are_zero(rows):
    random = np.random.default_rng(rows)
    group, values = random.zipf(1.5, rows) % 40, random.normal(size=(rows, 3))
    expected = np.zeros((45, 3))
    np.add.at(expected, group, values)
    assert group_sum(values, group, 45) == pytest.approx(expected)

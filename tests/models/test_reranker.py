import numpy as np
import pytest

from fungiml.models.evidence.base import Term, Terms, Weight
from fungiml.models.reranker import Reranker


def test_each_observation_gets_the_weights_of_its_own_mix_whatever_the_terms_layout():
    photo, place, prior = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("f4")
    rows = {"photo": photo, "place": place.copy("F"), "prior": np.broadcast_to(prior[0], (4, 6))}
    given = np.array([True, False, False, True])
    terms = Terms({Term(k, "", Weight(1, 1)): v for k, v in rows.items()}, {"place": given})
    weights = {"": {"photo": 2, "prior": 0.5}, "place": {"photo": 3, "place": 4, "prior": 0}}
    expected = np.where(given[:, None], 3 * photo + 4 * place, 2 * photo + prior[0] / 2)
    assert Reranker(kinds=["place"], weights=weights).logits(terms) == pytest.approx(expected)

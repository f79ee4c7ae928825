import itertools
import math

import numpy as np
import pytest

from fungiml.features.blocks import ECOLOGY, Block
from fungiml.features.examples import Examples
from fungiml.features.fusion import FusedExamples
from fungiml.models.evidence import KINDS
from fungiml.models.evidence.base import Basis
from fungiml.models.evidence.place import on_globe
from fungiml.taxa.taxonomy import Taxon, Taxonomy

NAN = math.nan
TAXONOMY = Taxonomy(
    classes=[Taxon(label=s, species=s, genus=s[0]) for s in ("A a", "A b", "B a", "B b")]
)
BASIS = Basis(TAXONOMY, {}, {}, np.zeros((4, 1)), np.ones(4))
COLUMNS = {"habitat": [0], "substrate": [1], "season": [2], "place": [3, 4]}
SPRING_WOOD, AUTUMN_FIELD = [0, NAN, 0.3, 55.0, 10.0], [1, NAN, 0.8, 57.0, 12.0]


def finds(rows, labels=None):
    labels = np.array(labels or [-1] * len(rows))
    blocks = {Block(ECOLOGY, kind): np.array(rows)[:, at] for kind, at in COLUMNS.items()}
    return Examples(blocks, np.arange(len(rows)), labels)


def prior_terms(support, queries):
    terms, given = {}, {}
    for evidence in filter(None, (KINDS[kind].fit(kind, BASIS, support) for kind in COLUMNS)):
        own = evidence.score(BASIS, FusedExamples(queries, None))
        terms |= {str(term): rows for term, rows in own.scores.items()}
        given |= own.given
    return terms, given


def terms_for(*rows):
    """The second species of each genus has no metadata of its own."""
    support = finds([SPRING_WOOD] * 6 + [AUTUMN_FIELD] * 6, [0] * 6 + [2] * 6)
    return prior_terms(support, finds(list(rows)))


def test_evidence_favours_the_species_found_that_way_and_then_its_genus():
    terms, _ = terms_for(SPRING_WOOD)
    for name in ("habitat", "season"):
        own, relative, stranger, strangers_relative = terms[name][0]
        assert own >= relative > 0 > strangers_relative >= stranger
    place = sum(values[0] for name, values in terms.items() if name.startswith("place"))
    assert place[0] > place[1] > place[3] > place[2]


def test_missing_and_unseen_values_and_distant_places_are_neutral():
    terms, given = terms_for([NAN] * 5, [7, 3, NAN, 55.0, NAN], [NAN, NAN, NAN, -40.0, 170.0])
    assert all(abs(values).max() < 1e-4 for values in terms.values())
    assert not any(mask[:2].any() for mask in given.values())


def test_a_find_speaks_for_the_substrates_that_go_with_its_own():
    bark, wood, soil = ([NAN, code, NAN, NAN, NAN] for code in range(3))
    support = finds([bark, wood] * 5 + [soil] * 10 + [bark, soil], [0] * 10 + [2] * 10 + [3, 1])
    terms, _ = prior_terms(support, finds([wood]))
    assert terms["substrate/akin"][0, 3] > 0 > terms["substrate/akin"][0, 1]


def test_the_year_wraps_around():
    support = finds(
        [[NAN, NAN, day, NAN, NAN] for day in [0.99] * 5 + [0.2] * 5], [0] * 5 + [2] * 5
    )
    january = finds([[NAN, NAN, 0.01, NAN, NAN]])
    terms, _ = prior_terms(support, january)
    assert terms["season"][0, 0] > 0 > terms["season"][0, 2]


def test_distances_are_kilometres_also_across_the_date_line():
    sites = np.array([[60.0, 179.5], [60.0, -179.5]])
    assert math.dist(*on_globe(sites)) == pytest.approx(111.2 / 2, rel=1e-3)


def test_the_place_terms_equal_a_plain_calculation():
    random = np.random.default_rng(0)
    sites, asked = (55 + random.normal(size=(n, 2)) / 20 for n in (30, 5))
    labels = random.integers(3, size=30)
    support, queries = ([[NAN, NAN, NAN, *site] for site in each] for each in (sites, asked))
    terms, _ = prior_terms(finds(support, list(labels)), finds([*queries, [NAN] * 5]))
    for scale, (row, place) in itertools.product((0.1, 1, 10, 100), enumerate(on_globe(asked))):
        km = np.array([math.dist(place, site) for site in on_globe(sites)])
        nearness = 1 / (1 + (km / scale) ** 2) ** 2 + 1 / 30
        for rank, size, strength in (("species", 1, 2), ("genus", 2, 8)):
            own = [labels // size == label // size for label in range(4)]
            near = [nearness[rows].sum() / nearness.mean() for rows in own]
            ratios = np.add(near, strength) / (np.sum(own, axis=1) + strength)
            found = terms[f"place/{rank} {scale} km"]
            assert found[row] == pytest.approx(np.log(ratios), abs=1e-5)
            assert found[-1] == pytest.approx(0, abs=1e-5)

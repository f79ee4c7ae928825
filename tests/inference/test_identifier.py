import random
import sys
from dataclasses import replace

import pytest
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from fungiml.data.manifest import observations
from fungiml.evaluation.validation import served
from fungiml.features.arrays import (
    softmax,
)
from fungiml.features.reader import Reader
from fungiml.inference.storage import load_identifier


@pytest.fixture(scope="module")
def identifier(tiny_model):
    return load_identifier(tiny_model, "cpu")


@pytest.fixture(scope="module")
def finds(demo_dataset, demo_data):
    return observations(demo_dataset.rows("val"), demo_data)


def probabilities(answer):
    return {candidate.label: candidate.probability for candidate in answer.candidates}


def test_photos_get_the_scores_that_evaluation_reports(identifier, finds, demo_dataset):
    evaluated = [
        softmax(row).tolist() for _, row in served(identifier.package, demo_dataset, "val")
    ]
    for answer, row in zip(identifier.answers(finds, top_k=99), evaluated, strict=True):
        expected = dict(zip(demo_dataset.taxonomy.position, row, strict=True))
        assert probabilities(answer) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_order_and_batch_size_change_no_answer(identifier, finds, seed):
    expected = {a.observation_id: probabilities(a) for a in identifier.answers(finds, top_k=99)}
    draw = random.Random(seed)
    some = draw.sample(finds, draw.randint(1, len(finds)))
    some = [replace(f, samples=draw.sample(f.samples, len(f.samples))) for f in some]
    for find, answer in zip(some, identifier.answers(some, top_k=99), strict=True):
        assert probabilities(answer) == pytest.approx(expected[find.id], abs=0.01)


def test_paths_bytes_and_images_agree_and_an_unseen_value_is_neutral(identifier, finds):
    path = finds[0].samples[0].photo
    expected = probabilities(identifier.identify(str(path), top_k=99))
    with Image.open(path) as image:
        for photo in (path.read_bytes(), image):
            answer = identifier.identify(photo, top_k=99, habitat="the moon")
            assert probabilities(answer) == pytest.approx(expected, abs=0.01)
            assert "'the moon' was never seen" in answer.notes[0]


def test_the_single_photo_figure_is_of_the_first_photo_sent_alone(identifier, finds, demo_dataset):
    alone = served(identifier.package, demo_dataset, "val", 99, single_photo=True)
    for find, (answer, _) in zip(finds, alone, strict=True):
        expected = probabilities(identifier.identify(find.samples[0].photo, top_k=99))
        assert probabilities(answer) == pytest.approx(expected, abs=0.01)


def test_a_pool_of_scorers_gives_one_threads_answers_and_leaves_blas_as_it_was(
    identifier, finds, monkeypatch
):
    monkeypatch.setattr(Reader, "embeds_on_cpu", False)
    monkeypatch.setattr("fungiml.inference.identifier.SCORED_TOGETHER", 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    expected, before = list(identifier.answers(finds)), threadpool_info()
    monkeypatch.setattr(identifier, "bulk", True)
    for answer, alone in zip(identifier.answers(finds), expected, strict=True):
        assert answer.observation_id == alone.observation_id
        assert probabilities(answer) == pytest.approx(probabilities(alone), abs=1e-5)
    assert threadpool_info() == before


@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate's threads cannot be limited")
@pytest.mark.parametrize(("on_torch", "threads"), [(False, 1), (True, 2)])
def test_a_long_job_leaves_blas_its_threads_only_where_pytorch_may_embed_with_them(
    identifier, monkeypatch, on_torch, threads
):
    monkeypatch.setattr(identifier, "bulk", True)
    monkeypatch.setattr(identifier.reader.embedder, "uses_torch_on_cpu", on_torch)
    with threadpool_limits(2, "blas"):
        (pools,) = identifier.spread(lambda _: threadpool_info(), [None])
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} == {threads}

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

from fungiml.errors import InputError
from fungiml.features.distributed import Cluster
from fungiml.inference import batch, long_table, parts
from fungiml.inference.batch import predict_file, workspace
from fungiml.inference.identifier import Identifier
from fungiml.inference.storage import load_identifier

IDS = [f"find{number:02}" for number in np.random.default_rng(0).permutation(24)]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

KILLED_AFTER_TWO_PARTS = """
import os, signal
from fungiml.cli.main import main
from fungiml.inference import parts

def write(self, lines, real=parts.Parts._write):
    real(self, lines)
    if len(self.places) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

parts.PART_ANSWERS, parts.Parts._write = 1, write
main()
"""


@pytest.fixture
def survey(tmp_path):
    """A table whose observations have two photos each, in rows far apart."""
    rng, rows = np.random.default_rng(0), []
    (tmp_path / "photos").mkdir()
    for side in "ab":
        for name in IDS:
            pixels = Image.fromarray(rng.integers(0, 256, (3, 3, 3), dtype=np.uint8))
            pixels.resize((64, 64)).save(tmp_path / "photos" / f"{name}{side}.png")
            rows.append({"observationID": name, "filename": f"{name}{side}.png", "month": 10})
    pd.DataFrame(rows).to_csv(tmp_path / "test.csv", index=False)
    return tmp_path / "test.csv"


@pytest.fixture
def scored(monkeypatch):
    """For each stream opened in this process, the ids of the observations that it drew."""
    streams, real = [], Identifier.answers

    def answers(self, observations, *given, **options):
        streams.append(drawn := [])
        return real(
            self, (drawn.append(each.id) or each for each in observations), *given, **options
        )

    monkeypatch.setattr(Identifier, "answers", answers)
    return streams


def probabilities_of(model, source, name, **options):
    """Every species of every observation, since near ties may swap ranks between runs."""
    summary = predict_file(model, source, out := source.with_name(name), top_k=1000, **options)
    table = pd.read_parquet(out)
    assert list(table["observation_id"].unique()) == IDS
    return table.set_index(["observation_id", "label"])["probability"].sort_index(), summary


def test_a_table_gets_the_identifiers_answers_in_order(tiny_model, survey, scored, monkeypatch):
    monkeypatch.setattr(parts, "PART_ANSWERS", 5)
    monkeypatch.setattr(long_table, "BLOCK_ANSWERS", 7)
    predict_file(tiny_model, survey, out := survey.with_name("out.parquet"), top_k=3)
    assert [stream for stream in scored if stream] == [IDS]  # one stream, across all parts
    table = pd.read_parquet(out)
    assert list(table)[:6] == ["observation_id", "rank", "species", "label", "probability", "error"]
    assert list(table)[16] == "notice" and {"poison_level", "unfamiliar"} <= set(table)
    assert table["observation_id"].tolist() == np.repeat(IDS, 3).tolist()
    assert table["rank"].tolist() == [1, 2, 3] * len(IDS)

    photos = sorted(survey.parent.glob(f"photos/{IDS[-1]}*"))
    answer = load_identifier(tiny_model).identify(*photos, top_k=3, month=10)
    expected = [candidate.probability for candidate in answer.candidates]
    assert table["probability"].tail(3).tolist() == pytest.approx(expected, abs=0.01)
    assert set(table["model"]) == {answer.model} and set(table["notice"]) == {answer.notice}
    assert not list(survey.parent.glob(".*"))


def test_a_bad_photo_gets_an_error_row_and_csv_text_stays_text(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(long_table, "BLOCK_ANSWERS", 2)
    for name in ("=1+1/cap.jpg", "=1+1/stem.jpg", "ø/cap.jpg", "ø/stem.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (64, 64), "red").save(tmp_path / name)
    (tmp_path / "broken.jpg").write_bytes(b"no photo")
    summary = predict_file(tiny_model, tmp_path, tmp_path / "out.csv", top_k=2, by_folder=True)
    table = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert table["observation_id"].tolist() == ["'=1+1", "'=1+1", "broken.jpg", "ø", "ø"]
    assert table["rank"].tolist() == ["1", "2", "", "1", "2"]
    assert table["error"].str.contains("broken.jpg").tolist() == [False, False, True, False, False]
    assert table["listed_as_poisonous"][2] == "" and summary.errors == 1


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
def test_names_that_are_not_utf8_are_saved_and_written(tiny_model, tmp_path):
    (folder := tmp_path / os.fsdecode(b"St\xe4ubling")).mkdir()
    Image.new("RGB", (64, 64), "red").save(folder / os.fsdecode(b"bl\xe5.jpg"))
    (folder / os.fsdecode(b"d\xf8d.jpg")).write_bytes(b"no photo")
    (folder / os.fsdecode(b"t\xf8m.jpg")).touch()
    predict_file(tiny_model, folder, folder / "out.parquet", top_k=1)
    table = pd.read_parquet((folder / "out.parquet").replace(tmp_path / "out.parquet"))
    assert table["observation_id"].tolist() == ["blå.jpg", "død.jpg", "tøm.jpg"]
    assert table["error"].notna().tolist() == [False, True, True]


def test_the_input_is_never_overwritten_and_bad_options_leave_nothing(tiny_model, survey):
    with pytest.raises(InputError, match="also an input"):
        predict_file(tiny_model, survey, survey.parent / "photos" / ".." / survey.name)
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        predict_file(tiny_model, survey, survey.with_name("out.xlsx"))
    with pytest.raises(InputError, match="checklist"):
        predict_file(tiny_model, survey, survey.with_name("out.csv"), checklist=["Nullus ignotus"])
    assert {path.name for path in survey.parent.iterdir()} == {"photos", "test.csv"}


def test_two_jobs_cannot_write_one_file_at_once(tiny_model, survey):
    with workspace(out := survey.with_name("out.csv")), pytest.raises(InputError, match="another"):
        predict_file(tiny_model, survey, out)


@posix_only
def test_a_killed_job_resumes_and_scores_only_what_is_new(tiny_model, survey, scored):
    out = survey.with_name("out.parquet")
    arguments = ["predict", survey, "--out", out, "--model", tiny_model, "--top-k", "1000"]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_TWO_PARTS, *arguments], timeout=180)
    assert killed.returncode == -signal.SIGKILL and not out.exists()

    Image.new("RGB", (64, 64), "red").save(survey.parent / "photos" / f"{IDS[0]}b.png")
    resumed, summary = probabilities_of(tiny_model, survey, out.name)
    assert summary.resumed == 1 and scored[-1] == [IDS[0], *IDS[2:]]
    fresh, _ = probabilities_of(tiny_model, survey, "fresh.parquet")
    pd.testing.assert_series_equal(resumed, fresh, atol=0.01)


@posix_only
def test_a_full_disk_keeps_the_old_output_and_the_work_done(tiny_model, survey, monkeypatch):
    import resource

    monkeypatch.setattr(parts, "PART_ANSWERS", 1)
    (out := survey.with_name("out.csv")).write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    write = long_table.WRITERS[".csv"]

    def write_to_full_disk(answers, path):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
        try:
            write(answers, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    with monkeypatch.context() as full, pytest.raises(OSError):
        full.setitem(long_table.WRITERS, ".csv", write_to_full_disk)
        predict_file(tiny_model, survey, out)
    assert out.read_text() == "old"
    assert predict_file(tiny_model, survey, out).resumed == len(IDS)


def test_parts_made_with_other_options_are_not_reused(tiny_model, survey, monkeypatch):
    monkeypatch.setattr(batch.shutil, "rmtree", lambda folder: None)
    out, names = survey.with_name("out.csv"), load_identifier(tiny_model).species[:2]
    jobs = [{"top_k": 1}, {"top_k": 2}, {"top_k": 1, "checklist": names}, {"top_k": 1}]
    resumed = [predict_file(tiny_model, survey, out, **job).resumed for job in jobs]
    assert resumed == [0, 0, 0, len(IDS)]


def test_parts_whose_answers_lack_fields_are_scored_again(tiny_model, survey, monkeypatch):
    out = survey.with_name("out.csv")
    with monkeypatch.context() as earlier:
        earlier.setattr(batch.shutil, "rmtree", lambda folder: None)
        earlier.setattr(batch, "fields", lambda record: [])
        predict_file(tiny_model, survey, out)
    for part in survey.parent.glob(".*/*.jsonl"):
        header, *pairs = map(json.loads, part.read_text().splitlines())
        for _, answer in pairs:
            del answer["known_species"]
        part.write_text("\n".join(map(json.dumps, [header, *pairs])))
    assert predict_file(tiny_model, survey, out).resumed == 0
    assert pd.read_csv(out)["known_species"].notna().all()


def test_ray_gives_the_local_answers_with_a_worker_killed(tiny_model, survey, monkeypatch):
    killed, write = [], parts.Parts._write

    def write_and_kill(self, lines):
        write(self, lines)
        if not killed:
            children = psutil.Process().children(recursive=True)
            workers = [child for child in children if child.name().startswith("ray::MapWork")]
            assert len(workers) == 2
            workers[0].kill()
            killed.append(workers[0])

    local, _ = probabilities_of(tiny_model, survey, "local.parquet")
    monkeypatch.setattr(parts, "PART_ANSWERS", 1)
    monkeypatch.setattr(parts.Parts, "_write", write_and_kill)
    on_ray, _ = probabilities_of(tiny_model, survey, "ray.parquet", ray=Cluster(workers=2))
    assert killed
    pd.testing.assert_series_equal(on_ray, local, atol=0.01)

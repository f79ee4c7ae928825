"""The default recipe beside both papers and the winner's head, on several cuts of any data set.

    python benchmarks/accuracy.py PATH --protocol long-tail --protocol even --cuts 5
    python benchmarks/accuracy.py PATH --also paper-1 paper-2 winner five-heads views fast ablations

given      the data set's own train and validation; a cut is another seed of training
long-tail  of the 40 most observed species, five keep all but 3 observations and the rest keep one
even       every species keeps 1 to 3 observations, drawn by lot

The last two cut a collection from train and validation together, train on it as `dvc repro` would
without a search, and ask the observations that were left over. PATH is any data set that
`fungiml init` takes. Vectors are cached in .cache/ of the current folder.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.embedding import fast_setting
from fungiml.backbones.records import needs_photos
from fungiml.cli.init import backbone_settings, default_backbones
from fungiml.data.prepare import prepare
from fungiml.data.splits import hold_out
from fungiml.errors import InputError, one_line_errors
from fungiml.evaluation.figures import one_find_figures
from fungiml.evaluation.recall import bootstrap_interval
from fungiml.evaluation.validation import on_test, predictions_of
from fungiml.features.extraction import embed_manifest
from fungiml.features.name_vectors import with_names
from fungiml.features.vectors import Vectors
from fungiml.files import cache_folder
from fungiml.installed import TEMPLATE
from fungiml.settings import load_settings
from fungiml.studies.variants import PAPER_1, PAPER_2, Bench, Variant, ablations
from fungiml.training.crossfit import cross_fit
from fungiml.training.methods import member_alone, train_recipe
from fungiml.training.trainer import Trainer

SETTINGS = load_settings(TEMPLATE / "params.yaml")
FIVE_HEADS = {"network.heads": 5}
RIVALS = {
    "paper-1": (PAPER_1, {}),
    "paper-2": (PAPER_2, {}),
    "winner": ("winner", {}),
    "five-heads": ("winner", FIVE_HEADS),
}
SETTINGS_OF = {"views": lambda name: {"views": ["all"]}, "fast": fast_setting}  # by backbone
SPECIES, COMMONEST, COMMON, LEFT_TO_ASK = 40, 8, 5, 3  # of the long tail


def kept_by(protocol: str, sizes: pd.Series, random: np.random.Generator) -> pd.Series:
    """How many observations each species of the collection keeps."""
    if protocol == "even":
        return (sizes - 1).clip(upper=random.choice([1, 1, 2, 3], len(sizes))).clip(lower=1)
    sizes = sizes.sort_values(ascending=False, kind="stable")[:SPECIES]
    common = sizes.index.isin(random.permutation(sizes.index[:COMMONEST])[:COMMON])
    return (sizes - LEFT_TO_ASK).where(common, 1).clip(lower=1)


def cut(photos: pd.DataFrame, protocol: str, seed: int) -> pd.DataFrame:
    """The manifest with new splits. `test` is what is asked; `unused` is in none."""
    random = np.random.default_rng(seed)
    labelled = photos[photos["split"] != "test"].drop_duplicates("observation_id")
    labelled = labelled.sample(frac=1, random_state=random)
    kept = labelled["label"].map(kept_by(protocol, labelled.groupby("label").size(), random))
    split = np.where(labelled.groupby("label").cumcount() < kept, "train", "test")
    splits = pd.Series(split, labelled["observation_id"])[kept.notna().to_numpy()]
    photos = photos.assign(split=photos["observation_id"].map(splits).fillna("unused"), drawn=False)
    train = photos[photos["split"] == "train"]
    drawn = train.index[hold_out(train, SETTINGS.data.validation_fraction, SETTINGS.seed)]
    photos.loc[drawn, ["split", "drawn"]] = "val", True
    return photos


def others(
    bench: Bench, also: list[str], embedded: dict[str, dict[str, Vectors]]
) -> Iterator[Variant]:
    for name, (recipe, changes) in RIVALS.items():
        if name in also:
            yield from bench.variants(recipe, {name: changes})
    if "ablations" in also:
        yield from list(ablations(bench))[1:]
    if fast := embedded.get("fast"):
        yield from replace(bench, vectors=fast).variants(SETTINGS.recipe, {"the fast setting": {}})
    if viewed := embedded.get("views"):
        bench = replace(bench, vectors=viewed)
        yield from bench.variants("winner", {"five-heads, eleven views": FIVE_HEADS})
        yield from bench.variants(SETTINGS.recipe, {"default, eleven views": {}})


def results(
    bench: Bench, protocol: str, also: list[str], embedded: dict[str, dict[str, Vectors]]
) -> Iterator[pd.DataFrame]:
    """Each method's answers on one cut, beside the truth."""
    settings, dataset = bench.settings, bench.dataset()
    ask = predictions_of if protocol == "given" else on_test
    reranked = cross_fit(Trainer.of(dataset, settings.chosen, settings))
    model, folds = reranked.model, reranked.placings["best"]
    reported = one_find_figures(predictions_of(model, dataset), folds, settings.seed)
    yield ask(model, dataset).assign(method="default", reported=reported.get("recall_at_1"))
    yield ask(member_alone(model.scorer, "closed_form"), dataset).assign(method="closed form")
    for variant in others(bench, also, embedded):
        model = train_recipe(variant.dataset, variant.recipe, settings)
        yield ask(model, variant.dataset).assign(method=variant.name)


def by_species(table: pd.DataFrame, column: str) -> float:
    """In percent: the mean over cuts of the mean over species."""
    return 100 * table.groupby(["cut", "label"])[column].mean().groupby("cut").mean().mean()


def summary(table: pd.DataFrame, default: pd.DataFrame) -> dict[str, str]:
    rare, rest = table[table["examples"] == 1], table[table["examples"] > 1]
    figures = {
        "Recall@5 per observation": 100 * table["in_five"].mean(),
        "per species": by_species(table, "in_five"),
        "One find: Recall@1": by_species(rare, "first"),
        "as reported": 100 * table["reported"].astype(float).groupby(table["cut"]).mean().mean(),
        "Recall@5": by_species(rare, "in_five"),
        "in the shortlist": by_species(rare, "in_shortlist"),
        "More finds: Recall@1": by_species(rest, "first"),
    }
    ours, theirs = (rows.groupby("label")["in_five"].mean() for rows in (default, table))
    low, high = 100 * np.array(bootstrap_interval((theirs - ours).to_numpy()))
    row = {name: "" if np.isnan(value) else f"{value:.1f}" for name, value in figures.items()}
    if table["reported"].isna().all():
        row["Per species, minus the default"] = f"{low:+.1f} to {high:+.1f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", action="append", help="as for `fungiml init`")
    parser.add_argument("--protocol", action="append", choices=["given", "long-tail", "even"])
    parser.add_argument("--cuts", type=int, default=5)
    parser.add_argument(
        "--also", nargs="+", choices=[*RIVALS, *SETTINGS_OF, "ablations"], default=[]
    )
    parser.add_argument("--site-grid-km", type=float, default=SETTINGS.features.site_grid_km)
    asked = parser.parse_args()
    data, share = asked.data.resolve(), SETTINGS.data.validation_fraction
    backbones = backbone_settings(asked.backbone or default_backbones(data), data)
    has_photos = needs_photos(backbones, data)
    photos, _ = prepare(data, has_photos, share, SETTINGS.seed, cache_folder("photos"))
    if not (photos["split"] == "val").any():
        raise InputError(f"{data} has no validation set, and no observation to spare for one")

    def embed(more: Callable[[str], dict[str, Any]] = lambda name: {}) -> dict[str, Vectors]:
        """With a name for every row, since any may be cut into train."""
        found = {
            n: embed_manifest(n, own | more(n), photos, data)[0] for n, own in backbones.items()
        }
        named = photos.assign(split=photos["split"].replace("val", "train"))
        return {name: with_names(name, vectors, named, "auto") for name, vectors in found.items()}

    vectors = embed()
    embedded = {
        key: embed(SETTINGS_OF[key]) for key in asked.also if key in SETTINGS_OF and has_photos
    }
    features = SETTINGS.features.model_copy(update={"site_grid_km": asked.site_grid_km})
    for protocol in asked.protocol or ["given"]:
        tables = []
        for seed in range(asked.cuts):
            settings = SETTINGS.model_copy(update={"seed": seed, "features": features})
            own = photos if protocol == "given" else cut(photos, protocol, seed)
            found = results(Bench(settings, own, vectors, {}), protocol, asked.also, embedded)
            tables += [table.assign(cut=seed) for table in found]
        table = pd.concat(tables).eval("first = rank == 1\nin_five = rank <= 5")
        methods = dict(iter(table.groupby("method", sort=False)))
        rows = {name: summary(own, methods["default"]) for name, own in methods.items()}
        print(
            pd.DataFrame(rows).T.fillna("").rename_axis(protocol).to_markdown(),
            end="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    with one_line_errors():
        main()

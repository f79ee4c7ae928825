"""Adding examples, or new species, to a trained model, and taking them out again."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fungiml.data.observation import Sample, grouped
from fungiml.errors import InputError
from fungiml.features.blocks import Block
from fungiml.features.name_vectors import embed_names
from fungiml.features.reader import Reader
from fungiml.models.scorer import Scorer
from fungiml.package.building import support_of
from fungiml.package.enrolled_folder import MARK_LENGTH, EnrolledPhoto
from fungiml.package.package import Package
from fungiml.taxa.names import parse_name
from fungiml.taxa.taxonomy import RANKS, Taxon, Taxonomy


def cannot_enrol(package: Package) -> str | None:
    """The reason, if this model takes no enrolled finds."""
    if not package.takes_photos or package.vector_widths:
        return "it was trained on supplied vectors or on metadata alone, not on photos"
    if package.model.scorer.recipe.rerank.readout == "classifier":
        return "its recipe has `readout: classifier`, which learns a find only by training"
    return None


def marks_of(package: Package) -> pd.Series:
    return package.support.photos["sha256"].str[:MARK_LENGTH]


def with_enrolled(
    package: Package, photos: Sequence[EnrolledPhoto], kept: Collection[str], device: str
) -> Package:
    """The package with just these photos enrolled, and those that it has whose marks are `kept`."""
    taxa: dict[str, Taxon] = {}
    for photo in photos:
        try:
            taxa[photo.species] = taxon_named(photo.species, package)
        except InputError as error:
            raise InputError(f"{photo.path}: {error}") from None
    wanted = {(mark, taxa[photo.species].species) for photo in photos for mark in photo.marks}
    held = package.labelled_photos
    pairs = zip(marks_of(package), held["species"], strict=True)
    stays = np.array([pair in wanted or pair[0] in kept for pair in pairs])
    if not (stays := stays | ~held["enrolled"].to_numpy()).all():
        package = _keeping(package, stays)
    return with_added(package, photos, device)


def with_added(package: Package, photos: Sequence[EnrolledPhoto], device: str) -> Package:
    """With these photos in its support set too, bar those that it has already."""
    held, new = set(marks_of(package)), []
    for photo in photos:
        if held.isdisjoint(photo.marks):
            held.add(photo.sha256[:MARK_LENGTH])
            new.append(photo)
    if not new:
        return package
    new.sort(key=lambda photo: photo.find)
    taxa = [taxon_named(photo.species, package) for photo in new]
    scorer = _with_classes(package, list({taxon.label: taxon for taxon in taxa}.values()), device)

    reader = Reader(package.featurizer, package.backbones, package.weights, device)
    finds = grouped([(photo.find, Sample(photo.path, name=str(photo.path)), "") for photo in new])
    embedded = list(reader.embedded(finds))
    if problems := [problem for observation in embedded for problem in observation.problems]:
        raise InputError(problems[0])
    labels = np.array([scorer.taxonomy.position[taxon.label] for taxon in taxa])
    examples = replace(reader.examples(embedded), label=labels)
    rows = pd.DataFrame(
        [(photo.find, photo.sha256, photo.path) for photo in new],
        columns=["observation_id", "sha256", "shown"],
    )
    if not package.privacy.reference_photos:
        rows["shown"] = None
    added = support_of(rows.assign(credit="", enrolled=True), examples)
    return package.with_support(package.support.joined(added), scorer)


def taxon_named(typed: str, package: Package) -> Taxon:
    """The class that the name means: one of the model's, or a new one."""
    if known := package.class_named(typed):
        return known
    name = package.names.synonyms.parse(typed)
    if name.rank in ("undetermined", "higher") or (
        name.rank == "genus" and _knows_species(package)
    ):
        raise InputError(f"{typed!r} is not a species' name; give one such as 'Boletus edulis'")
    placed = {field: getattr(name, field) for field in (*RANKS, "common_name")}
    return Taxon(label=name.text, species=name.text, **placed)


def _knows_species(package: Package) -> bool:
    return any(parse_name(taxon.species).rank == "species" for taxon in package.classes)


def _with_classes(package: Package, taxa: list[Taxon], device: str) -> Scorer:
    scorer = package.model.scorer
    taxonomy, names = scorer.taxonomy.extended(taxa), dict(scorer.names)
    if new := [taxon.species for taxon in taxonomy.classes[len(scorer.taxonomy) :]]:
        for name, known in scorer.names.items():
            more = embed_names(name, package.backbones[Block("photo", name)], new, device)
            names[name] = np.concatenate([known, more])
    return replace(scorer, taxonomy=taxonomy, names=names)


def _keeping(package: Package, rows: np.ndarray) -> Package:
    """Classes that have no example left go too."""
    support, scorer = package.support.take(rows), package.model.scorer
    classes, labels = np.unique(support.examples.label, return_inverse=True)
    taxonomy = Taxonomy(classes=[scorer.taxonomy.classes[at] for at in classes])
    names = {backbone: vectors[classes] for backbone, vectors in scorer.names.items()}
    support = replace(support, examples=replace(support.examples, label=labels))
    return package.with_support(support, replace(scorer, taxonomy=taxonomy, names=names))

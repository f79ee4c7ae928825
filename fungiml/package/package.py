"""A model with all that it needs to answer, as one folder with no pickles."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from fungiml.backbones.backbone import Backbone
from fungiml.features.blocks import Block
from fungiml.features.featurizer import Featurizer
from fungiml.files import atomic, read_json, write_json
from fungiml.models.model import Model
from fungiml.models.scorer import Scorer
from fungiml.package.card import CARD, FORMAT_VERSION, Card, read_card
from fungiml.package.migration import read_version_1
from fungiml.package.model_files import load_model, save_model
from fungiml.package.support import PHOTOS, Support
from fungiml.package.table import Table
from fungiml.taxa.book import NameBook
from fungiml.taxa.taxonomy import Taxon

if TYPE_CHECKING:
    import pandas as pd

INPUTS, NAMES, RESULTS, WEIGHTS = "inputs.json", "names.json", "out_of_sample.parquet", "backbones"


class Privacy(BaseModel, frozen=True):
    """What a model may hold of where its examples were found, and of how they look."""

    sites: bool
    site_grid_km: float
    reference_photos: bool

    def within(self, other: "Privacy") -> "Privacy":
        """What both allow."""
        return Privacy(
            sites=self.sites and other.sites,
            site_grid_km=max(self.site_grid_km, other.site_grid_km),
            reference_photos=self.reference_photos and other.reference_photos,
        )

    @property
    def exact_sites(self) -> bool:
        return self.sites and not self.site_grid_km

    @property
    def sites_text(self) -> str:
        if not self.sites:
            return "none"
        return f"on a {self.site_grid_km:g} km grid" if self.site_grid_km else "exact"


@dataclass(frozen=True)
class Package:
    model: Model
    featurizer: Featurizer
    backbones: dict[Block, Backbone]
    names: NameBook
    privacy: Privacy
    support: Support
    # A row per observation that was scored before it joined the support set: its key, the rank of
    # its class, the first classes `ahead` of that, and its source ("validation" or "fold").
    out_of_sample: Table
    card: Card  # as it was read; `current_card` follows any change
    weights: Path | None = None  # where the backbones' weights are saved already

    @property
    def id(self) -> str:
        return self.card["id"]

    @property
    def classes(self) -> list[Taxon]:
        return self.model.scorer.taxonomy.classes

    @cached_property
    def class_named(self) -> Callable[[str], Taxon | None]:
        return self.names.synonyms.finder(self.classes)

    @property
    def vector_widths(self) -> dict[str, int | None]:
        """Of the vectors that a request must supply."""
        return {k.encoder: b.width for k, b in self.backbones.items() if b.loader == "supplied"}

    @property
    def takes_photos(self) -> bool:
        return any(b.reads == "photo" and b.loader != "supplied" for b in self.backbones.values())

    @cached_property
    def labelled_photos(self) -> "pd.DataFrame":
        """The support's photos, with the position and the species of each one's class."""
        positions = self.support.examples.label
        species = [self.classes[position].species for position in positions]
        return self.support.photos.assign(position=positions, species=species)

    @cached_property
    def trained_classes(self) -> dict[int, str]:
        """Position -> a hash of the class's photos in the data, which no rename changes."""
        photos = self.labelled_photos[~self.labelled_photos["enrolled"]]
        return {at: short_hash(sorted(own)) for at, own in photos.groupby("position")["sha256"]}

    def has_same_data(self, other: "Package") -> bool:
        """However it was split or named. Of format 1, only the photos of each class are known."""
        if self.card["training_id"] and other.card["training_id"]:
            return self.card["lineage"]["data_hash"] == other.card["lineage"]["data_hash"]
        return sorted(self.trained_classes.values()) == sorted(other.trained_classes.values())

    def with_support(self, support: Support, scorer: Scorer) -> "Package":
        model = replace(self.model, scorer=scorer.indexed(scorer.fuse(support.examples)))
        return replace(self, support=support, model=model)

    def current_card(self) -> Card:
        """The id hashes what the model is made of, so finds enrolled in any order give one id."""
        taxa = {key: said_of(self.classes[at]) for at, key in self.trained_classes.items()}
        names_id, privacy = short_hash(self.names.model_dump(), taxa), self.privacy.model_dump()
        photos = self.labelled_photos
        shown = photos["thumbnail"].map(len)
        examples = zip(photos["sha256"], photos["species"], photos["credit"], shown, strict=True)
        return self.card | {
            "format_version": FORMAT_VERSION,
            "id": short_hash(self.card["weights_id"], names_id, privacy, sorted(examples)),
            "names_id": names_id,
            "privacy": privacy,
            "species": len(self.classes),
            "observations": photos["key"].nunique(),
            "enrolled_photos": int(photos["enrolled"].sum()),
        }

    def save(self, folder: Path) -> str:
        """Returns the model's id."""
        card = self.current_card()
        with atomic(folder) as draft:
            self.save_fitted(draft)
            write_json(draft / NAMES, self.names.model_dump())
            self._save_weights(draft / WEIGHTS)
            write_json(draft / CARD, card)
        return card["id"]

    def save_fitted(self, folder: Path) -> None:
        """All that training made."""
        save_model(self.model, folder)
        self.support.save(folder)
        (folder / RESULTS).write_bytes(self.out_of_sample.parquet)
        backbones = {str(block): one.model_dump() for block, one in self.backbones.items()}
        inputs = {"featurizer": self.featurizer.model_dump(), "backbones": backbones}
        write_json(folder / INPUTS, inputs)

    def _save_weights(self, folder: Path) -> None:
        from fungiml.backbones.weights import save_weights

        networks = {k.encoder: b for k, b in self.backbones.items() if b.loader != "supplied"}
        for name, backbone in networks.items():
            if self.weights:
                shutil.copytree(self.weights / name, folder / name, copy_function=link_or_copy)
            else:
                save_weights(backbone, folder / name)

    @classmethod
    def load(cls, folder: Path) -> "Package":
        card, inputs = read_card(folder), read_json(folder / INPUTS)
        if card["format_version"] == 1:
            model, support, results = _read_format_1(folder, card)
            names = NameBook.installed(inputs["poisonous"])
            if schema := inputs["featurizer"]["metadata"]:
                schema["grid_in_degrees"] = True
        else:
            model, support = load_model(folder), Support.load(folder)
            results = Table((folder / RESULTS).read_bytes())
            names = NameBook(**read_json(folder / NAMES))
        featurizer, privacy = Featurizer(**inputs["featurizer"]), Privacy(**card["privacy"])
        backbones = {Block.parse(block): Backbone(**b) for block, b in inputs["backbones"].items()}
        weights = folder / WEIGHTS
        return cls(model, featurizer, backbones, names, privacy, support, results, card, weights)


def _read_format_1(folder: Path, card: Card) -> tuple[Model, Support, Table]:
    """Its enrolled photos came last, and it kept the ranks of validation alone."""
    import pandas as pd

    model, examples = read_version_1(folder)
    photos = pd.read_parquet(folder / PHOTOS)
    enrolled = photos.index >= len(photos) - card["enrolled_photos"]
    photos = photos.assign(credit="", enrolled=enrolled)
    ranks = read_json(folder / "validation.json")["ranks"]
    results = pd.DataFrame(ranks.items(), columns=["key", "rank"])
    results = results.assign(ahead=[[]] * len(results), source="validation")
    return model, Support(examples, Table.of(photos)), Table.of(results)


def said_of(taxon: Taxon) -> dict[str, object]:
    """What the data says of a class that training does not learn from."""
    return taxon.model_dump(include={"species", "poisonous", "common_name"})


def short_hash(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def link_or_copy(source: Path | str, target: Path | str) -> None:
    try:
        Path(target).hardlink_to(source)
    except OSError:  # another drive, or FAT and some network drives, which have no hard links
        shutil.copyfile(source, target)

"""One backbone's vectors for a whole manifest, computing only what the cache lacks."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from fungiml.backbones.backbone import Backbone
from fungiml.backbones.cache import EmbeddingCache, Entry
from fungiml.backbones.checkpoints import choose_pooling, complete, locate
from fungiml.backbones.devices import choose_device
from fungiml.backbones.embedder import BULK_FROM, Embedder
from fungiml.backbones.inputs import context_input
from fungiml.backbones.loaded import choose_arithmetic
from fungiml.backbones.records import BACKBONES, Overrides, resolve
from fungiml.data.manifest import content_keys, contexts, text_hash
from fungiml.data.observation import Sample
from fungiml.data.supplied import manifest_vectors, supplied_names
from fungiml.errors import InputError
from fungiml.features.distributed import LOCAL, Cluster, map_on_ray
from fungiml.features.vectors import Vectors
from fungiml.files import project_root
from fungiml.progress import track
from fungiml.settings import validated

Job = tuple[tuple[str, ...], Sample]  # the views that the cache lacks, and what they are of
Done = tuple[str, Entry] | InputError  # the arithmetic, and each pooling as [views, width]


def embed_manifest(
    name: str,
    overrides: Overrides,
    manifest: pd.DataFrame,
    root: Path,
    device: str = "auto",
    cluster: Cluster | None = None,
    site_grid_km: float = 0.0,
) -> tuple[Vectors, int]:
    """The vectors, and how many inputs had to be embedded for them."""
    if name in supplied_names(root):
        return _supplied(name, overrides, manifest, root), 0
    backbone = resolve(name, overrides)
    if backbone.loader == "supplied":
        raise InputError(f"{root / 'embeddings' / name}.parquet is missing; add it to the data set")
    checkpoint, revision = locate(backbone)
    backbone = complete(backbone, checkpoint).changed(
        revision=revision, site_grid_km=site_grid_km if backbone.reads == "location" else 0
    )
    views = backbone.views if backbone.reads == "photo" else ("plain",)
    hashes, samples = _inputs(name, backbone, manifest, root.resolve())
    cache = EmbeddingCache(backbone)
    wanted = {f"{content}/{view}" for content in samples for view in views}
    remote = cluster and cluster.address != LOCAL  # its hardware is not known here
    arithmetic = "*" if remote else choose_arithmetic(backbone, checkpoint, choose_device(device))
    found = cache.read(wanted, arithmetic)

    lacking = {c: tuple(view for view in views if f"{c}/{view}" not in found) for c in samples}
    contents = sorted(  # a batch of texts is padded to its longest
        filter(lacking.get, samples),
        key=lambda content: (lacking[content], len(samples[content].context.caption or "")),
    )
    errors: dict[str, InputError] = {}

    def compute() -> Iterator[tuple[str, str, Entry]]:
        jobs = [(lacking[content], samples[content]) for content in contents]
        load = partial(_load_worker, name, backbone, device, project_root(), len(jobs))
        results = map_on_ray(load, jobs, cluster, device) if cluster else enumerate(load()(jobs))
        for index, result in track(results, f"Embedding with {name}", len(jobs)):
            content = contents[index]
            if isinstance(result, InputError):
                errors[content] = result
                continue
            computed_in, poolings = result
            for row, view in enumerate(lacking[content]):
                key = f"{content}/{view}"
                found[key] = {pooling: rows[row] for pooling, rows in poolings.items()}
                yield computed_in, key, found[key]

    if contents:
        cache.add(compute())
    for content, split in zip(hashes, manifest["split"], strict=True):
        if content in errors and (split != "test" or not found):
            raise errors[content]
    poolings = _assemble(found, hashes, views)
    pooling = choose_pooling(name, backbone, list(poolings))
    backbone = backbone.changed(pooling=pooling, width=poolings[pooling].shape[1])
    return Vectors(backbone, poolings), len(contents) - len(errors)


def _load_worker(
    name: str, backbone: Backbone, device: str, project: Path, inputs: int
) -> Callable[[list[Job]], Iterable[Done]]:
    """The model is loaded only here: in this process or on a Ray worker."""
    if (project / backbone.source).exists():  # a worker may run in another folder
        backbone = backbone.changed(source=str(project / backbone.source))
    embedder = Embedder({name: backbone.changed(pooling=None)}, None, device, inputs >= BULK_FROM)
    arithmetic = embedder.networks[name].arithmetic
    print(f"{name}: embedding on {embedder.description}", file=sys.stderr)

    def work(jobs: list[Job]) -> Iterable[Done]:
        results = chain.from_iterable(
            embedder.embed_views(map(itemgetter(1), alike), views)
            for views, alike in groupby(jobs, itemgetter(0))
        )
        return (r if isinstance(r, InputError) else (arithmetic, r[name]) for r in results)

    return work


def _inputs(
    name: str, backbone: Backbone, manifest: pd.DataFrame, root: Path
) -> tuple[list[str], dict[str, Sample]]:
    """Each row's content hash, and a sample for each distinct one."""
    if backbone.reads != "photo":
        samples = [Sample(context=context) for context in contexts(manifest)]
        values = (context_input(backbone, sample.context) for sample in samples)
        hashes = [text_hash(repr(value)) for value in values]
    elif manifest["path"].isna().all():
        raise InputError(
            f"backbones.{name} reads photos, and {root} has none; remove it from params.yaml"
        )
    else:
        hashes = content_keys(manifest)
        samples = [
            Sample(None if pd.isna(path) else root / path, name=filename)
            for path, filename in zip(manifest["path"], manifest["filename"], strict=True)
        ]
    return hashes, dict(zip(hashes, samples, strict=True))


def _assemble(found: dict[str, Entry], hashes: list[str], views: Sequence[str]) -> Entry:
    """Each pooling's mean over views, for each row; NaN where the photo was unreadable."""
    unreadable = {key: np.full_like(row, np.nan) for key, row in next(iter(found.values())).items()}
    poolings = {key: np.zeros((len(hashes), len(row)), "f4") for key, row in unreadable.items()}
    for view in views:
        entries = [found.get(f"{content}/{view}", unreadable) for content in hashes]
        for key, total in poolings.items():
            total += np.stack([entry[key] for entry in entries])
    return {key: total / len(views) for key, total in poolings.items()}


def _supplied(name: str, overrides: Overrides, manifest: pd.DataFrame, root: Path) -> Vectors:
    given = validated(Backbone, overrides, f"backbones.{name}.").model_dump(exclude_unset=True)
    if unused := sorted(set(given) - {"loader", "pooling", "licence", "names", "prompts"}):
        raise InputError(
            f"backbones.{name}.{unused[0]} cannot apply to vectors that the data set supplies; "
            "remove it, or name the backbone differently"
        )
    asked = resolve(name, given | {"loader": "supplied"})
    files = {"cls": name, "mean": f"{name}-mean"}
    poolings = {
        pooling: manifest_vectors(root, file, manifest)
        for pooling, file in files.items()
        if (root / "embeddings" / f"{file}.parquet").is_file()
    }
    pooling = choose_pooling(name, asked, list(poolings))
    backbone = Backbone(
        loader="supplied",
        source=f"embeddings/{name}.parquet",
        licence=asked.licence,
        names=asked.names and name in BACKBONES,
        prompts=asked.prompts,
    )
    return Vectors(backbone.changed(pooling=pooling, width=poolings[pooling].shape[1]), poolings)

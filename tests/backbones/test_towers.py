"""Every loader against its library's own model, and again from the saved weights alone."""

import functools
import http.server
import io
import json
import shutil
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from fungiml.backbones import loaded
from fungiml.backbones.checkpoints import pin
from fungiml.backbones.devices import has_openvino
from fungiml.backbones.embedder import Embedder
from fungiml.backbones.inputs import render
from fungiml.backbones.records import resolve
from fungiml.backbones.towers.geoclip import equal_earth
from fungiml.backbones.towers.vit_layouts import TIMM_NAME, TIMM_SHAPES, read_vit
from fungiml.backbones.weights import read_weights, save_weights
from fungiml.data.observation import Context, Sample
from fungiml.errors import InputError
from tests.backbones import tiny_backbones as tiny

PHOTOS = [tiny.noise_photo(seed) for seed in range(2)]
TIMM = tiny.TIMM_SHAPE | {"img_size": 64}
SWIN = {"img_size": 64, "embed_dim": 12, "depths": [2, 2], "num_heads": [2, 2], "window_size": 4}
SIGLIP, TIMM_DINOV2 = "vit_base_patch16_siglip_224", "vit_base_patch14_reg4_dinov2"
OWN_FORWARD_PASS = {
    *("dinov2-small", "registers", "bioclip", "openai-clip", "siglip"),
    *("fungitastic-vit", "timm-dinov2"),
}


def first_token(model):
    return lambda pixels: model(pixels)[:, 0]


LAYOUTS = {  # name: (a builder that returns the reference, overrides)
    "dinov2-small": (lambda path: first_token(tiny.dinov2(path)), {"size": 42}),
    "dinov2-giant": (lambda path: first_token(tiny.dinov2(path, use_swiglu_ffn=True)), {}),
    "transformers-clip": (tiny.transformers_clip, {}),
    "bioclip": (lambda path: tiny.open_clip_model(path).encode_image, {}),
    "openai-clip": (lambda path: tiny.open_clip_model(path, quick_gelu=True).encode_image, {}),
    "siglip": (lambda path: tiny.open_clip_model(path, SIGLIP).encode_image, {}),
    "other-trunk": (lambda path: tiny.open_clip_model(path, "test_vit").encode_image, {}),
    "registers": (lambda path: first_token(tiny.dinov2_with_registers(path)), {"size": 45}),
    "timm-dinov2": (lambda path: tiny.timm_model(path, TIMM_DINOV2, **TIMM), {}),
    "plantclef": (tiny.timm_training_file, {"architecture": "test_vit", "size": 64}),
    "fungitastic-vit": (lambda p: tiny.timm_model(p, "vit_base_patch16_384", **TIMM), {"size": 64}),
    "fungitastic-beit": (
        lambda path: tiny.timm_model(path, "beit_base_patch16_384", **TIMM),
        {"size": 64},
    ),
    "swin": (lambda path: tiny.timm_model(path, "swin_tiny_patch4_window7_224", **SWIN), {}),
    "resnet": (lambda path: tiny.timm_model(path, "test_resnet"), {}),
}


def embed(backbone, samples, weights=None):
    return np.stack(
        [row["it"] for row in Embedder({"it": backbone}, weights, "cpu").embed(samples)]
    )


def embed_from_saved_weights(backbone, samples, tmp_path):
    """Saves twice to compare the bytes, and removes the checkpoint before loading."""
    for copy in ("it", "again"):
        save_weights(backbone, tmp_path / "saved" / copy)
    for file in (tmp_path / "saved" / "it").iterdir():
        assert file.suffix in (".json", ".txt", ".safetensors")
        assert file.read_bytes() == (tmp_path / "saved" / "again" / file.name).read_bytes()
    source = Path(backbone.source)
    shutil.rmtree(source) if source.is_dir() else source.unlink()
    return embed(backbone, samples, tmp_path / "saved")


def normalised(backbone):
    photos = [Image.open(io.BytesIO(photo)) for photo in PHOTOS]
    pixels = np.stack([render(photo, "plain", backbone.size, backbone.resize) for photo in photos])
    return torch.tensor((pixels / 255 - backbone.mean) / backbone.std).float().permute(0, 3, 1, 2)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_photo_backbone_agrees_with_its_library(name, tmp_path, monkeypatch):
    build, overrides = LAYOUTS[name]
    reference = build(tmp_path / "checkpoint")
    backbone = pin(resolve(name, {"source": str(tmp_path / "checkpoint"), **overrides}))
    expected, samples = reference(normalised(backbone)).numpy(), list(map(Sample, PHOTOS))

    assert tiny.cosine(embed(backbone, samples), expected).min() > 0.995
    assert bool(read_vit(backbone, tmp_path / "checkpoint")) == (name in OWN_FORWARD_PASS)
    exact = backbone.changed(precision="float32")
    resized = embed(exact.changed(size=96), samples)
    if name in OWN_FORWARD_PASS:
        quantised = embed(backbone.changed(precision="int8"), samples)
        assert tiny.cosine(quantised, expected).min() > 0.99
        with monkeypatch.context() as patch:
            patch.setattr(loaded, "has_openvino", lambda: False)  # as on a GPU
            np.testing.assert_allclose(embed(exact, samples), expected, atol=2e-4, rtol=2e-4)
            patch.setattr(loaded, "read_vit", lambda *_: None)  # the library resizes positions
            by_library = embed(exact.changed(size=96), samples)
            np.testing.assert_allclose(resized, by_library, atol=2e-4, rtol=2e-4)
    elif has_openvino():
        traced = Embedder({"it": exact}, None, "cpu", bulk=True)
        assert not traced.networks["it"].uses_torch
        in_bulk = [row["it"] for row in traced.embed(samples)]
        np.testing.assert_allclose(in_bulk, expected, atol=2e-4, rtol=2e-4)
    saved = embed_from_saved_weights(exact, samples, tmp_path)
    np.testing.assert_allclose(saved, expected, atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize("openvino", [has_openvino(), False])
def test_a_share_of_the_patches_is_those_nearest_the_centre(tmp_path, monkeypatch, openvino):
    from transformers import Dinov2Model

    monkeypatch.setattr(loaded, "has_openvino", lambda: openvino)
    tiny.dinov2(tmp_path)
    entry = {"source": str(tmp_path), "precision": "float32", "patch_share": 0.7}
    backbone, model = pin(resolve("it", entry)), Dinov2Model.from_pretrained(tmp_path)
    all_but_corners = [token for token in range(1 + 16) if token not in (1, 4, 13, 16)]
    model.embeddings.register_forward_hook(lambda _, __, tokens: tokens[:, all_but_corners])
    expected = model(normalised(backbone)).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(embed(backbone, map(Sample, PHOTOS)), expected, atol=1e-4)
    monkeypatch.setattr(loaded, "read_vit", lambda *_: None)
    with pytest.raises(InputError, match="patch_share"):
        embed(backbone, [])


def test_the_timm_names_that_get_our_forward_pass_have_the_shape_that_it_assumes(monkeypatch):
    import timm

    def options_only(network, name, pretrained, **options):
        return {k: v for k, v in options.items() if not k.startswith(("pretrained", "feature"))}

    monkeypatch.setattr(timm.models.vision_transformer, "build_model_with_cfg", options_only)
    names = list(filter(TIMM_NAME.fullmatch, timm.list_models("vit_*")))
    for name in names:
        options = timm.models.model_entrypoint(name)()
        assert (options.pop("depth"), options.pop("num_heads")) == TIMM_SHAPES[name.split("_")[1]]
        expected = {"init_values"} if "dinov2" in name else set()
        expected |= {"reg_tokens", "no_embed_class"} if "reg4" in name else set()
        expected |= {"class_token", "global_pool"} if "siglip" in name else set()
        in_the_weights = {"patch_size", "embed_dim", "mlp_ratio", "img_size"}
        assert options.keys() - in_the_weights == expected, name
    assert len(names) > 20


def test_weights_of_every_type_are_read_as_safetensors_reads_them(tmp_path):
    kinds = torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool
    tensors = {str(kind): torch.linspace(-3, 3, 6).reshape(2, 3).to(kind) for kind in kinds}
    save_file(tensors | {"scalar": torch.tensor(7)}, tmp_path / "model.safetensors")
    found = read_weights(resolve("it", {"source": str(tmp_path)}), tmp_path)
    expected = load_file(tmp_path / "model.safetensors")
    assert {k: v.tolist() for k, v in found.items()} == {k: v.tolist() for k, v in expected.items()}


def test_dinov2_gives_the_mean_of_its_tokens_too(tmp_path):
    reference = tiny.dinov2(tmp_path)
    backbone = pin(resolve("it", {"source": str(tmp_path), "precision": "float32"}))
    tokens = reference(normalised(backbone))
    for pooling, expected in {"mean": tokens.mean(1), "cls": tokens[:, 0]}.items():
        found = embed(backbone.changed(pooling=pooling), map(Sample, PHOTOS))
        np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(InputError, match=r"backbones\.it\.pooling.*cls or mean"):
        embed(backbone.changed(pooling="pooled"), [])


def test_only_the_vision_tower_is_saved_with_the_checkpoints_own_pixel_settings(tmp_path):
    tiny.open_clip_model(tmp_path)
    backbone = pin(resolve("it", {"source": str(tmp_path)}))
    assert (backbone.size, backbone.mean, backbone.std) == (32, (0.4, 0.5, 0.6), (0.2, 0.3, 0.4))
    save_weights(backbone, tmp_path / "saved")
    assert all(key.startswith("visual.") for key in load_file(tmp_path / "saved/model.safetensors"))


@pytest.mark.parametrize(
    ("name", "text", "pool"),
    [
        ("e5-large", "query: Red cap", lambda tokens: tokens.mean(0)),
        ("bge-large", "Red cap", lambda tokens: tokens[0]),
        ("biobert-large", "Month: May. Habitat: bog. Red cap", lambda tokens: tokens.mean(0)),
    ],
)
def test_a_text_backbone_agrees_with_its_library(name, text, pool, tmp_path):
    reference = tiny.bert(tmp_path / "checkpoint", bare=name == "biobert-large")
    backbone = pin(resolve(name, {"source": str(tmp_path / "checkpoint"), "precision": "float32"}))
    contexts = [
        Context(month=5, habitat="bog", caption="Red cap"),
        Context(),
        Context(caption="half a pair \ud83c, and too long " * 99),
    ]
    found = embed_from_saved_weights(backbone, [Sample(context=c) for c in contexts], tmp_path)
    np.testing.assert_allclose(found[0], pool(reference(text)), atol=1e-4)
    assert not found[1].any() and found[2].any()


def test_the_text_tower_of_bioclip_agrees_with_open_clip(tmp_path):
    import open_clip

    model = tiny.open_clip_model(tmp_path / "checkpoint")
    backbone = pin(resolve("bioclip-text", {"source": str(tmp_path / "checkpoint")}))
    found = embed_from_saved_weights(backbone, [Sample(context=Context(caption="red"))], tmp_path)
    assert tiny.cosine(found, model.encode_text(open_clip.tokenize("red", 16)).numpy()) > 0.995


def test_a_location_backbone_reads_places_and_gives_zeros_without_one(tmp_path):
    tiny.geoclip(tmp_path / "checkpoint")
    backbone = pin(resolve("taxabind", {"source": str(tmp_path / "checkpoint")}))
    places = [(0, 0), (0, 0.001), (55, 12), (55, None)]
    samples = [Sample(context=Context(latitude=north, longitude=east)) for north, east in places]
    here, near, far, unknown = embed_from_saved_weights(backbone, samples, tmp_path)
    assert 0 < np.abs(here - near).sum() < np.abs(here - far).sum() / 100
    assert not unknown.any()


def test_the_map_of_locations_keeps_areas_and_spans_minus_one_to_one():
    latitudes = torch.tensor([0.0, 30, 60], dtype=torch.float64)
    south, north = (
        equal_earth(torch.stack([latitudes + step, torch.full((3,), 180)], 1)) for step in (0, 1e-4)
    )
    areas = south[:, 0] * (north - south)[:, 1] / latitudes.deg2rad().cos()
    np.testing.assert_allclose(areas / areas[0], 1, rtol=1e-4)
    assert south[0, 0] == pytest.approx(1, abs=1e-4)


def test_a_checkpoint_is_fetched_from_an_archive_once(tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    tiny.timm_training_file(tmp_path / "best.pth.tar")
    with tarfile.open(tmp_path / "models.tar", "w") as archive:
        archive.add(tmp_path / "best.pth.tar", "models/best.pth.tar")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        source = f"http://127.0.0.1:{server.server_port}/models.tar#models/best.pth.tar"
        backbone = pin(resolve("plantclef", {"source": source, "architecture": "test_vit"}))
    assert embed(backbone.changed(size=64), map(Sample, PHOTOS)).shape == (2, 64)


@pytest.mark.parametrize("name", ["dinov2-small", "dinov2-giant", "bioclip", "resnet"])
def test_a_checkpoint_that_lacks_a_weight_is_refused(name, tmp_path):
    LAYOUTS[name][0](tmp_path / "checkpoint")
    backbone = pin(resolve(name, {"source": str(tmp_path / "checkpoint")}))
    save_weights(backbone, tmp_path / "it")
    weights = {k: v.clone() for k, v in load_file(tmp_path / "it/model.safetensors").items()}
    del weights[max(key for key in weights if key.endswith(".weight"))]
    save_file(weights, tmp_path / "it/model.safetensors")
    with pytest.raises(InputError, match=r"backbones\.it: .* could not be loaded"):
        Embedder({"it": backbone}, tmp_path)


@pytest.mark.parametrize("kept", [0, 20, -100])
def test_weights_that_were_cut_short_are_refused(tmp_path, kept):
    tiny.geoclip(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"model\.safetensors holds no readable weights"):
        read_weights(resolve("geoclip", {}), tmp_path)


def test_changed_weights_and_unknown_versions_are_refused(tmp_path):
    tiny.dinov2(tmp_path / "checkpoint")
    backbone = pin(resolve("it", {"source": str(tmp_path / "checkpoint")}))
    save_weights(backbone, tmp_path / "it")
    (tmp_path / "it/format.json").write_text(json.dumps({"format_version": 9}))
    with pytest.raises(InputError, match="format version 9"):
        Embedder({"it": backbone}, tmp_path)
    tiny.dinov2(tmp_path / "checkpoint", num_hidden_layers=1)
    with pytest.raises(InputError, match="no longer at revision"):
        save_weights(backbone, tmp_path / "it")

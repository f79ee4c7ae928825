import subprocess
import sys

import numpy as np
import pytest
import torch

from fungiml.backbones import loaded
from fungiml.backbones.backbone import Backbone
from fungiml.backbones.devices import has_openvino
from fungiml.backbones.embedder import Embedder
from fungiml.data.observation import Sample
from tests.backbones import tiny_backbones as tiny

pytestmark = pytest.mark.skipif(not has_openvino(), reason="OpenVINO runs on x86")
SAMPLES = [Sample(tiny.noise_photo(seed)) for seed in range(5)]


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    tiny.timm_model(folder := tmp_path_factory.mktemp("resnet"), "test_resnet")
    return Backbone(source=str(folder), size=32, precision="float32")


def branching(pixels):
    """A trace of a black picture takes the other branch."""
    means = pixels.mean((2, 3))
    return {"pooled": means if pixels.max() > 0 else -means}


def unknown_to_openvino(pixels):
    return {"pooled": torch.special.zeta(pixels.mean((2, 3)).abs() + 2, 1)}


@pytest.mark.parametrize("network", [branching, unknown_to_openvino])
def test_a_network_that_no_trace_can_follow_stays_on_pytorch(resnet, network, monkeypatch, capsys):
    monkeypatch.setattr(loaded, "_library", lambda backbone: lambda *_: network)
    in_bulk, singly = (Embedder({"it": resnet}, None, "cpu", bulk) for bulk in (True, False))
    assert in_bulk.networks["it"].uses_torch and "runs on PyTorch" in capsys.readouterr().err
    for found, expected in zip(in_bulk.embed(SAMPLES), singly.embed(SAMPLES), strict=True):
        np.testing.assert_array_equal(found["it"], expected["it"])


def test_tracing_imports_no_telemetry(resnet, tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    script = f"""
from fungiml.backbones.embedder import Backbone, Embedder
embedder = Embedder(dict(it=Backbone(source={resnet.source!r})), None, "cpu", bulk=True)
print(embedder.networks["it"].uses_torch)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"False"], done.stderr

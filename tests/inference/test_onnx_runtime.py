import hashlib
import json
import shutil
from pathlib import Path

import pytest

from sidelong.errors import Unavailable
from sidelong.inference import onnx_runtime
from sidelong.inference.bundle import SHIPPED

PROJECT = (Path(__file__).parents[2] / "pyproject.toml").read_text()
FIRST_TO_READ = {9: "1.15", 10: "1.18", 11: "1.23"}  # ONNX Runtime's releases, by a model's IR version


def test_the_oldest_onnx_runtime_that_may_be_installed_reads_the_shipped_models():
    # A model starts with its field 1, the IR version.
    newest = max(model.read_bytes()[1] for model in onnx_runtime.MODEL.parent.glob("*.onnx"))
    assert f'"onnxruntime>={FIRST_TO_READ[newest]}"' in PROJECT


def test_an_onnx_runtime_that_aborts_while_cores_are_offline_is_named_and_not_imported(monkeypatch, tmp_path):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr(onnx_runtime, "CPUS", tmp_path)
    (tmp_path / "present").write_text("0-7\n")
    (tmp_path / "online").write_text("0-3\n")
    onnx_runtime.require_onnxruntime_to_load()
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Unavailable, match="nvpmodel"):
        onnx_runtime.require_onnxruntime_to_load()
    (tmp_path / "online").write_text("0-7\n")
    onnx_runtime.require_onnxruntime_to_load()


@pytest.mark.parametrize("fault", ["load", "run"])
def test_a_graph_that_cannot_be_loaded_or_run_is_bad_input_and_not_a_rejection(cli, files, tmp_path, fault):
    bundle = shutil.copytree(SHIPPED, tmp_path / "bundle")
    graph = b"no graph" if fault == "load" else (SHIPPED / "encoder.onnx").read_bytes()  # whose input is a strip
    index = json.loads((bundle / "bundle.json").read_text())
    index["networks"]["segmenter"]["sha256"] = hashlib.sha256(graph).hexdigest()
    (bundle / "segmenter.onnx").write_bytes(graph)
    (bundle / "bundle.json").write_text(json.dumps(index))
    result = cli("compare", files.ann, files.ann2, "--models", bundle)
    assert result.status == 2 and f"cannot {fault}" in result.err

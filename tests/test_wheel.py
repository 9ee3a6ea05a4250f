import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx

from daemon import running

# Loaded at start-up: any import of torch fails, and so does any connection that the program opens.
CONFINEMENT = """
import sys
sys.modules["torch"] = None
def refuse(event, _):
    if event == "socket.connect":
        raise RuntimeError("no network")
sys.addaudithook(refuse)
"""


def test_the_wheel_compares_and_serves_outside_the_checkout_with_no_torch_and_no_network(files, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (tmp_path / "site/sitecustomize.py").write_text(CONFINEMENT)
    assert (tmp_path / "site/sidelong/models/MODEL_CARD.md").is_file()
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True, **outside)

    assert python("-c", "import sidelong; print(sidelong.__file__)").startswith(str(tmp_path))
    assert python("-m", "sidelong", "compare", files.ann, files.ann50).startswith("Same eye")
    with running("demo", **outside) as process:
        assert "<title>Sidelong" in httpx.get(process.stdout.readline().strip(), follow_redirects=True, timeout=60).text

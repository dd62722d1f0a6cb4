"""The package as users get it. Its dependencies are borrowed here; scripts/check_install fetches them afresh."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from ui import app
from ui.state.places import sample_path

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in ("inspector", "ui", "resources"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for command in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-qmt"],
    ):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@pytest.mark.skipif(os.name != "posix", reason="it knows a POSIX environment's folders")
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_installs_and_runs_from_another_folder(clone, tmp_path, way):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = (tmp_path / "env" / "lib").glob("python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, alone = tmp_path / "env" / "bin" / "python", ["-q", "--no-deps", "--no-index", "--no-build-isolation"]
    places = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*arguments):
        done = subprocess.run(
            [python, *arguments],
            cwd=tmp_path,
            env=places | {"XDG_CONFIG_HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    package = f"git+{clone.as_uri()}"
    if way == "wheel":
        run("-m", "pip", "wheel", *alone, clone)
        (package,) = tmp_path.glob("*.whl")
    run("-m", "pip", "install", *alone, "--ignore-installed", package)
    assert "The installation works." in run(
        shutil.copy(ROOT / "tests" / "support" / "installed_job.py", tmp_path), "residual_net.onnx"
    )


def test_a_missing_extra_says_how_to_install_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    code, said = cli("convert", sample_path("residual_net.onnx"), tmp_path / "out.mnn", "--target", "mnn")
    assert code == 2 and "pip install" in said and "[mnn]" in said


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack one")
@pytest.mark.parametrize("display", [None, ":9876"])
def test_no_display_gives_a_message(display):
    places = {
        name: value
        for name, value in os.environ.items()
        if name not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    places |= {"DISPLAY": display} if display else {}
    program = f"import sys, {app.__name__} as app; sys.exit(app.main([]))"
    done = subprocess.run([sys.executable, "-c", program], env=places, capture_output=True, text=True)
    assert done.returncode == 2 and "The `inspector` command works without" in done.stderr

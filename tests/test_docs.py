import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from caffe_models import write_block
from window_user import user_fixture  # noqa: F401

from inspector import Conversion, save_project
from ui.state.places import sample_path

ROOT = Path(__file__).parents[1]


def test_the_page_of_supported_ops_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "supported_ops.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample_path("mobile_net.pb"), tmp_path)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.S)[0])
    assert "Match: " in capsys.readouterr().out


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = [
    (page, shlex.split(line.removeprefix("$ "), comments=True))
    for page in PAGES
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text("utf-8"), re.S)
    for line in block.splitlines()
    if line.removeprefix("$ ").startswith("inspector")
]


@pytest.mark.parametrize(("page", "command"), COMMANDS, ids=[" ".join(command) for _, command in COMMANDS])
def test_every_command_runs(page, command, cli, request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample_path(""), tmp_path / "here"))
    for name in ("model.onnx", "moved.onnx"):
        shutil.copy("residual_net.onnx", name)
    shutil.copy("mobile_net.pb", "model.pb")
    write_block(Path()).rename("model.prototxt")
    save_project(Conversion("model.onnx"), "work.giproj")
    if "theirs.onnx" in command:
        cli("convert", "model.pb", "theirs.onnx", "--no-verify")
    if command[0] == "inspector-gui":
        user = request.getfixturevalue("user")
        user.window.open_model(*map(Path, command[1:]))
        user.wait()
        assert command[1] in user.window.windowTitle()
        return
    code, said = cli(*command[1:])
    assert code == int(any("broken" in word or "int8" in word for word in command)), said
    shown = re.search(rf"\$ {re.escape(' '.join(command))}\n(.*?)```", page.read_text("utf-8"), re.S)
    assert shown is None or said.startswith(shown[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

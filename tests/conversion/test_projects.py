import json
import shutil

import numpy as np
import onnx
import pytest
from caffe_models import write_block

from inspector import Conversion, InspectorError, open_project, save_project
from inspector.compare.samples.feed import Feed
from ui.state.places import sample_path

# As format 1 was first released. It must open whole for ever: add a migration rather than change this text.
FORMAT_1 = """{"format": 1, "target": "onnx", "fp16": true, "tolerance": 0.01, "feed": {"seed": 5},
 "source": {"path": "models/net.onnx", "sha256": "%s", "inputs": {"image": [1, 3, 32, 48]}, "outputs": ["stem.relu"]},
 "steps": [{"name": "prune", "nodes": 4, "skipped": true},
           {"name": "fold-batch-norm", "nodes": 4, "declined": ["fold-batch-norm:stem.conv"]},
           {"name": "bypass", "nodes": 3, "settings": {"node": "stem.bn"}}],
 "planned": ["simplify", "half-precision"], "disabled": ["simplify"]}"""


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "work" / "models").mkdir(parents=True)
    model = shutil.copy(sample_path("residual_net.onnx"), tmp_path / "work" / "models" / "net.onnx")
    conversion = Conversion(model, feed=Feed(seed=3), fp16=True)
    conversion.skip()
    conversion.run_all(until="fuse-bias")
    conversion.apply(decline=["fold-batch-norm:stem.conv"])
    conversion.edit("switch-layout", {"tensors": ["image"], "to": "NHWC"})
    save_project(conversion, tmp_path / "work" / "my.giproj")
    conversion.export(tmp_path / "before.onnx", verify=False)
    return conversion, tmp_path / "work" / "my.giproj"


def test_a_moved_folder_replays_to_the_same_file(saved, cli, tmp_path):
    folder = saved[1].parent.rename(tmp_path / "ещё")
    code, said = cli("convert", folder / "my.giproj", tmp_path / "after.onnx")
    assert code == 0 and "random input (seed 3)" in said and "--finish runs the rest" in said
    assert (tmp_path / "after.onnx").read_bytes() == (tmp_path / "before.onnx").read_bytes()
    assert open_project(folder / "my.giproj").work.passes.upcoming[:2] == saved[0].work.passes.upcoming[:2]
    assert cli("convert", folder / "my.giproj", tmp_path / "after.onnx", "--finish")[0] == 0
    assert "Cast" in [node.op_type for node in onnx.load(tmp_path / "after.onnx").graph.node]


def test_a_moved_or_changed_source_is_named_and_can_be_relocated(saved, cli, tmp_path):
    conversion, project = saved
    moved = conversion.work.file.path.rename(tmp_path / "renamed.onnx")
    code, said = cli("convert", project, tmp_path / "out.onnx")
    assert code == 2 and "no longer at" in said and "--source" in said
    assert open_project(project, source=moved).work.file.remarks == ()
    model = onnx.load(moved)
    model.doc_string = "retrained"
    onnx.save(model, conversion.work.file.path)
    assert "has changed since" in cli("convert", project, tmp_path / "out.onnx")[1]
    assert "is not the model that" in open_project(project, source=conversion.work.file.path).work.file.remarks[0]


def test_an_export_does_not_overwrite_the_project(saved, cli):
    code, said = cli("convert", saved[1], saved[1])
    assert code == 2 and "overwrite" in said and open_project(saved[1]).current.is_edit


def test_another_feed_sets_the_sizes_that_a_target_fixes(net, cli):
    conversion = Conversion(net.save(net.conv(net.input(1, 3, 6, 8, declared=[1, 3, "h", "w"]))), target="nnir")
    conversion.run_all()
    save_project(conversion, net.folder / "my.giproj")
    np.savez(net.folder / "feed.npz", **net.feeds)
    code, said = cli("convert", net.folder / "my.giproj", net.folder / "out", "--feed", net.folder / "feed.npz")
    assert code == 0 and "fixed at 1×3×6×8" in said


def test_other_weights_are_used_when_they_are_named(tmp_path):
    save_project(Conversion(write_block(tmp_path)), tmp_path / "my.giproj")
    (tmp_path / "new.bin").write_bytes((tmp_path / "net.caffemodel").read_bytes().replace(b"unused", b"others"))
    assert "is not the model" in open_project(tmp_path / "my.giproj", weights=tmp_path / "new.bin").work.file.remarks[0]


def test_format_1_opens_whole(saved):
    project = saved[1]
    project.write_text(
        "\ufeff" + FORMAT_1 % json.loads(project.read_text())["source"]["sha256"], "utf-8", newline="\r\n"
    )
    conversion = open_project(project)
    assert [node.op_type for node in conversion.current.model.graph] == ["Pad", "Conv", "Relu"]
    assert (conversion.work.file.remarks, conversion.steps[1].skipped, conversion.next_pass) == (
        (),
        True,
        "half-precision",
    )
    assert (conversion.tolerance, conversion.work.settings.feed.seed) == (0.01, 5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 2', '"format": 3', "it has format 3"),
        ('"prune"', '"os.system"', "no pass named os.system"),
        ('"seed": 3', '"seed": "3"', r"Expected `int`, got `str` - at `\$.feed.seed`"),
        ('"to"', '"progress"', "do not fit"),
        ("{", "[", "not a project"),
    ],
)
def test_a_bad_project_names_its_cause(saved, old, new, message):
    saved[1].write_text(saved[1].read_text().replace(old, new, 1))
    with pytest.raises(InspectorError, match=message):
        open_project(saved[1])


def test_a_source_that_changed_while_it_was_open_is_not_vouched_for(saved):
    conversion, project = saved
    shutil.copy(sample_path("residual_net_broken.onnx"), conversion.work.file.path)
    save_project(conversion, project)
    with pytest.raises(InspectorError, match="has changed"):
        open_project(project)


def test_a_planned_pass_that_is_not_installed_is_left_out(saved):
    project = json.loads(saved[1].read_text())
    saved[1].write_text(json.dumps(project | {"planned": ["square", "simplify"], "disabled": ["square"]}))
    conversion = open_project(saved[1])
    assert (conversion.next_pass, conversion.work.file.remarks) == (
        "simplify",
        ("The planned pass square is not installed",),
    )


def test_the_terminal_goes_on_from_a_project_as_the_window_would(cli, net):
    conversion = Conversion(net.save(net.conv(net.input(1, 3, 6, 8))), fp16=True)
    conversion.run_all()
    save_project(conversion, project := net.folder / "half.giproj")
    assert cli("convert", project, net.folder / "nnir", "--target", "nnir")[0] == 0
    code, said = cli("convert", project, net.folder / "out.onnx", "--until", "prune")
    assert (code, "not among those that are still to come" in said) == (2, True)


def test_a_project_is_not_taken_for_a_model(saved):
    with pytest.raises(InspectorError, match="it is a project, and a model is needed here"):
        Conversion(saved[1])

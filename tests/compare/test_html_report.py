"""The HTML report: what it tells, that it stands alone, and that its tables work in a browser."""

import hashlib
import os
import re
import shutil
import subprocess
from datetime import date
from html.parser import HTMLParser

import numpy as np
import pytest

from inspector import Comparison, Conversion
from inspector.compare.reports.difference import LEVELS, NOT_A_NUMBER, difference_of
from ui.panels.welcome import BROKEN_PAIR, INT8_SAMPLE, sample_path

MARKUP = '</title></svg></script><img src="x">'


class Page(HTMLParser):
    """The text under each heading, and every tag."""

    def __init__(self, path):
        super().__init__()
        self.html, self.sections, self.tags, self._at = path.read_text("utf-8"), {}, [], "top"
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._at = dict(attributes)["id"] if tag == "h2" else "script" if tag == "script" else self._at
        self.handle_data(" " * (tag in ("td", "text")))

    def handle_data(self, data):
        self.sections[self._at] = re.sub(r"\s+", " ", self.sections.get(self._at, "") + data)


def page_of(report, folder):
    report.save(folder / "report.html")
    return Page(folder / "report.html")


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def mismatch():
    return Comparison(*map(sample_path, BROKEN_PAIR)).compare()  # the report outlives its comparison


def test_a_mismatch_has_its_files_samples_and_pictures(mismatch, tmp_path):
    page = page_of(mismatch, tmp_path)
    assert mismatch.headline in page.sections["top"] and "7 of 7 weighted layers" in page.sections["top"]
    assert all(sha256(sample_path(name)) in page.sections["files"] for name in BROKEN_PAIR)
    assert date.today().isoformat()[:7] in page.sections["files"] and mismatch.runtime in page.sections["files"]
    assert "converted output logits float32 batch×10" in page.sections["ends"]
    assert all(name in page.sections["ends"] for name in mismatch.samples)
    for fault in mismatch.faults:
        source, converted, difference = mismatch.background.exhibits[fault.source, fault.converted]
        assert fault.note in page.sections["faults"] and fault.cause in page.sections["faults"]
        assert [node.op for node in source.nodes if node.is_in_layer] == ["Conv", "BatchNormalization"]
        assert [node.name for node in converted.nodes if node.is_in_layer] == [fault.node]
        assert abs(difference.actual - difference.expected) == pytest.approx(fault.local_max_abs, rel=1e-3)
    kinds = [attributes.get("class") for tag, attributes in page.tags if tag == "svg"]
    assert (kinds.count("graph source"), kinds.count("graph converted"), kinds.count("map")) == (2, 2, 6)
    assert "running order" in page.sections["plot"] and "max |difference|" in page.sections["plot"]
    assert 'epsilon <span class="number">1e-3</span>' in page.html


def test_a_range_fault_points_at_its_own_quantiser(tmp_path):
    source, converted, feed = map(sample_path, INT8_SAMPLE)
    report = Comparison(source, converted, feed=sorted(feed.iterdir())[:2]).compare()
    fault = report.faults[0]
    layer = [node for node in report.background.exhibits[fault.source, fault.converted].converted.nodes if node[3]]
    assert [node.op for node in layer] == ["Conv", "QuantizeLinear", "DequantizeLinear"]
    page = page_of(report, tmp_path)
    assert fault.cause in page.sections["precision"] and sha256(feed / "picture1.png") in page.sections["files"]


@pytest.mark.parametrize("options", [(), ("--no-verify",)])
def test_a_conversion_has_its_passes_folds_and_written_file(net, cli, tmp_path, options):
    flat = np.array([1, 1e-9, 1, 1], "f")
    x = net.conv(net.input(1, 3, 8, 8), name="first")
    x = net.op("BatchNormalization", x, *np.ones((3, 4), "f"), flat, epsilon=1e-3, name="norm")
    shared = net.conv(x, 4, name="shared")
    model = net.save(net.op("Add", net.batch_norm(shared, name="kept"), shared))
    assert cli("convert", model, tmp_path / "out.onnx", "--report", tmp_path / "r.html", *options)[0] == 0
    sections = Page(tmp_path / "r.html").sections
    assert re.search(rf"written out.onnx [\d,]+ {sha256(tmp_path / 'out.onnx')}", sections["files"])
    assert "Fold batch norm 1 site, 1 refused" in sections["passes"] and "norm goes into" in sections["passes"]
    assert re.search(rf"first norm 1e-3 1 31.6 .*{'unchecked' if options else 'ok'} Channel 1 has", sections["folds"])
    assert "kept shared has a second reader" in sections["folds"]


def test_a_file_that_has_changed_gets_no_hash(net, tmp_path):
    model = net.save(net.op("Relu", net.input(2, 3)))
    report = Conversion(model).compare()
    model.write_bytes(b"another model")
    files = page_of(report, tmp_path).sections["files"]
    assert "changed or removed" in files and sha256(model) not in files


def test_names_stay_text_and_nothing_is_loaded(net, tmp_path):
    def saved(op, name):
        net.nodes.clear()
        return net.save(net.op(op, net.op("Abs", x, name=f"{MARKUP}1"), name=MARKUP), name=name)

    x = net.input(2, 3)
    page = page_of(Comparison(saved("Sin", "a.onnx"), saved("Cos", "b.onnx")).compare(), tmp_path)
    assert MARKUP in page.sections["faults"] and MARKUP in page.sections["layers"]
    assert [tag for tag, _ in page.tags if tag in ("img", "script", "link")] == ["script"]
    assert all("src" not in each and each.get("href", "#")[0] == "#" for _, each in page.tags)


def test_one_wrong_element_of_a_large_tensor_stays_in_sight():
    reference = np.ones((1, 200, 300, 3), "f")
    actual = reference.copy()
    actual[0, 199, 7, 2] = -1
    found = difference_of(reference, actual, is_channels_last=True)
    assert (found.where, found.worst, found.actual) == ("[0, :, :, 2]", (0, 199, 7, 2), -1)
    cells = np.array(found.planes[2].rows)
    assert max(cells.shape) <= 48 and np.count_nonzero(cells) == 1 and cells[-1, 1] == -LEVELS
    assert difference_of(np.float32(1), np.float32("nan"), False).planes[1].rows == ((NOT_A_NUMBER,),)
    assert difference_of(np.array([True, False]), np.array([True, True]), False).worst == (1,)
    assert difference_of(reference, reference[0], False) is None


DRIVER = """<script type="module">
const names = () => [...rows_.tBodies[0].rows].filter(row => !row.hidden).map(row => row.cells[1].textContent).join();
const rows_ = document.querySelector("#rows"), said = [];
const head = rows_.tHead.rows[1].cells[5], box = document.querySelector(".filter input");
head.click(); head.click(); said.push(names());
box.value = "KERNEL flipped"; box.dispatchEvent(new Event("input", {bubbles: true})); said.push(names());
document.body.textContent = said.join("|");
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_table_sorts_and_filters_in_a_browser(mismatch, tmp_path):
    (page := tmp_path / "driven.html").write_text(page_of(mismatch, tmp_path).html + DRIVER, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{each}" for each in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=120, check=True).stdout
    ordered, filtered = re.search(r"<body>(.*?)\s*</body>", shown, re.S)[1].split("|")
    worst = sorted(mismatch.layers, key=lambda layer: -layer.local_error)
    assert ordered.split(",") == [layer.source for layer in worst] and filtered == worst[0].source

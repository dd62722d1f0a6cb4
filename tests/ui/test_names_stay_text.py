"""A model's names are a stranger's text, wherever they are shown or written."""

import csv
import xml.etree.ElementTree
import zipfile

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QAbstractItemView, QLabel, QWidget
from window_user import user_fixture  # noqa: F401

MARKUP, FORMULA, PATH = "<img src=x><b>&amp;</b>", "=HYPERLINK(1)", "../../up\x1b[2J\x01"


@pytest.fixture
def model(net):
    y = net.batch_norm(net.conv(net.input(1, 3, 6, 8, name=f"{MARKUP}in"), name=MARKUP), name=f"{MARKUP}bn")
    return net.save(net.op("Relu", net.op("Sigmoid", y, name=PATH), name=FORMULA))


def shown_texts(window):
    """What Qt would render, for each text that it might take for HTML."""
    texts = []
    for widget in window.findChildren(QWidget):
        texts.append(widget.toolTip())
        if isinstance(widget, QLabel) and widget.textFormat() != Qt.TextFormat.PlainText:
            texts.append(widget.text())
        if isinstance(widget, QAbstractItemView) and (rows := widget.model()) is not None:
            cells = [rows.index(row, column) for row in range(rows.rowCount()) for column in range(3)]
            texts += [cell.data(Qt.ItemDataRole.ToolTipRole) or "" for cell in cells if cell.isValid()]
    return [QTextDocumentFragment.fromHtml(text).toPlainText() for text in texts if "img src" in text]


def test_in_the_window_and_its_exports(user, model, tmp_path):
    user.do("open", model)
    user.go_to_pass("fold-batch-norm")
    texts = [*shown_texts(user.window), user.window.node_panel.toPlainText()]
    assert len(texts) > 3 and all(MARKUP in text for text in texts)
    for kind, suffix in (("svg", "svg"), ("html", "html"), ("csv", "csv"), ("tensors", "npz")):
        user.do(f"export_{kind}", tmp_path / f"out.{suffix}")
    assert MARKUP in "".join(xml.etree.ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
    assert "<img" not in (tmp_path / "out.html").read_text("utf-8")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{FORMULA}" in cells and FORMULA not in cells
    assert not [name for name in zipfile.ZipFile(tmp_path / "out.npz").namelist() if ".." in name.split("/")]


def test_in_the_terminal_and_in_file_names(cli, model, tmp_path):
    code, said = cli("convert", model, tmp_path / "out", "--target", "nnir")
    assert code == 0 and all(file.stem.isidentifier() for file in (tmp_path / "out").rglob("*"))
    assert "\x1b" not in said + cli("passes", model)[1] + cli("info", model, "--output", "../../up")[1]

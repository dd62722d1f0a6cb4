"""An int8 or float16 model in the window: the ranking, the ranges, and layers kept in float."""

import pytest
from quantised_models import encoder
from window_user import LEFT, user_fixture  # noqa: F401

from ui.dialogs.snr import SnrDialog
from ui.panels.welcome import INT8_SAMPLE
from ui.state.places import sample_path


@pytest.fixture
def window(user):
    user.qtbot.mouseClick(user.window.welcome.buttons[INT8_SAMPLE[1]], LEFT)
    user.wait()
    user.wait()
    return user.window


def output_snr(window):
    return window.checks.report.output_costs[0].snr


def test_the_sample_shows_its_two_bad_ranges_and_is_repaired(user, window):
    panel, before = window.precision, output_snr(window)
    assert window.results.currentWidget() is panel and "top-1 agreement" in panel.outputs.text()
    ranked = [(cost.source, cost.cause) for cost in panel.table.rows[:2]]
    assert ranked == [("layer1.a.relu", "range-clipped"), ("layer2.relu", "range-coarse")]
    assert panel.plot.spread.edges[-1] > 3 * panel.plot.spread.range[1] and 0.1 < panel.plot.spread.clipped < 0.4
    user.click_row(panel.table, 1)
    user.wait()
    assert window.layers.table.selected.source == "layer2.relu" and panel.plot.spread.levels[0] < 12

    user.do("repair")
    assert window.layers.verdict.text().startswith("✓ Match") and output_snr(window) > before + 15
    assert f"(was {before:.1f} dB)" in panel.outputs.text() and len(window.sites.table.rows) == 2


def test_a_ticked_layer_is_kept_in_float_as_a_step(user, window):
    before = output_snr(window)
    assert not window.commands["keep_in_float"].isEnabled()
    user.click_row(window.precision.table, 0, tick=True)
    user.do("keep_in_float")
    assert window.workspace.view.step.title == "Keep in float" and window.workspace.view.step.diff.removed
    assert output_snr(window) > before + 10 and [each.source for each in window.checks.report.faults] == ["layer2.relu"]
    user.do("undo")
    assert output_snr(window) == before


def test_the_fewest_layers_that_reach_an_snr(user, window):
    count = len(window.precision.table.rows)
    user.do("reach_snr")
    dialog = window.findChild(SnrDialog)
    dialog.decibels.setValue(40)
    dialog.accept()
    user.wait()
    assert output_snr(window) >= 40 and 2 <= len(window.workspace.view.step.sites) < count / 2


def test_without_samples_the_panel_asks_for_them(user):
    user.window.open_model(*map(sample_path, INT8_SAMPLE[:2]))
    user.wait()
    assert "only on real data" in user.window.precision.outputs.text()
    assert user.window.layers.verdict.text().startswith("? Incomplete")


def test_our_own_overflow_comes_ticked(user, tmp_path):
    window = user.window
    user.do("open", encoder(tmp_path, is_spelled_out=True, gain=300))
    user.qtbot.mouseClick(window.target_picker.half, LEFT)
    user.wait()
    passes = window.workspace.work.passes
    passes.plan(passes.planned, ["recognise-norm"])
    user.do("run_all")
    user.do("compare")
    assert "b_square" in window.precision.ticked and "Mismatch" in window.layers.verdict.text()
    user.do("keep_in_float")
    assert "half-precision:b_square" in window.workspace.work.current.declined
    assert window.layers.verdict.text().startswith("✓ Match")


def test_a_float_model_has_no_precision_tab(user, window):
    user.window.open_model(*[sample_path(INT8_SAMPLE[0])] * 2)
    user.wait()
    assert not window.results.isTabVisible(window.results.indexOf(window.precision))

"""The Compare menu."""

from ui.actions.base import Command, Menu, Window, can_edit, can_run, has_layer, has_pairs
from ui.state import stepping


def _has_faults(window: Window) -> bool:
    return bool(window.selection.faults)


def _can_repair(window: Window) -> bool:
    is_latest = has_pairs(window) and window.workspace.view.step is window.workspace.conversion.current
    return is_latest and any(layer.cause for layer in window.selection.faults)


COMPARE: Menu = [
    Command(
        "compare",
        "Compare &layers",
        lambda w: w.compare(),
        can_run,
        "Ctrl+L",
        "Check the step on screen against the source",
    ),
    Command("inputs", "&Inputs…", lambda w: w.choose_inputs(), can_run, "Ctrl+I", "Choose shapes and data", "Inputs…"),
    Command(
        "tolerance",
        "&Tolerance…",
        lambda w: w.fault_finding.choose_tolerance(),
        can_run,
        "Ctrl+T",
        "Set the error above which a layer is a fault",
    ),
    None,
    Command(
        "compare_with",
        "With &another model…",
        lambda w: w.fault_finding.choose_converted(),
        lambda w: can_edit(w) and can_run(w),
        "Ctrl+Shift+L",
        "Compare the source with an ONNX or MNN model from any tool, or with an .npz of its tensors",
        "Compare with…",
    ),
    Command(
        "compare_with_folder",
        "With a f&older of .npy…",
        lambda w: w.fault_finding.choose_dump(),
        lambda w: can_edit(w) and can_run(w),
        "Ctrl+Shift+N",
        "Compare the source with tensors dumped from a device",
    ),
    Command(
        "pin",
        "&Pin a pair…",
        lambda w: w.fault_finding.pin(),
        has_pairs,
        "F6",
        "Say which source tensor a converted tensor stands for",
    ),
    Command(
        "break_pair",
        "&Break this pair",
        lambda w: w.fault_finding.break_pair(),
        lambda w: has_pairs(w) and has_layer(w),
        "Shift+F6",
        "Leave the selected tensor unpaired",
    ),
    Command(
        "repair",
        "&Repair",
        lambda w: stepping.repair(w.workspace),
        _can_repair,
        "Ctrl+Shift+R",
        "Fix every fault whose cause is proven, and check again",
    ),
    None,
    Command(
        "next_fault",
        "&Next fault",
        lambda w: w.selection.move_fault(1),
        _has_faults,
        "Shift+F8",
        "Go to the next layer that is at fault",
        "▶",
    ),
    Command(
        "previous_fault",
        "Pre&vious fault",
        lambda w: w.selection.move_fault(-1),
        _has_faults,
        "Shift+F7",
        "Go to the previous layer that is at fault",
        "◀",
    ),
    Command(
        "find_breaking_step",
        "&Find the step that broke it",
        lambda w: w.fault_finding.find_breaking_step(),
        lambda w: can_edit(w) and (not w.workspace.comparison) and w.workspace.conversion.current.previous,
        "F9",
        "Bisect the steps, and then the sites, for the first fault",
    ),
]

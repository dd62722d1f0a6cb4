"""Write the model for a target, and show the verdict on what was written."""

from pathlib import Path

from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from inspector.compare.reports.report import Report
from inspector.conversion.destinations import check_destination, check_suffix
from inspector.conversion.exports import Exported, part_step, parts_of, write_and_check
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability
from inspector.errors import InspectorError
from inspector.passes.memory_blocks import size_text
from inspector.progress import Progress
from ui.dialogs.obstacles import Obstacles
from ui.dialogs.target_picker import TargetPicker
from ui.state import stepping
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import Label, column, row, theme

_FAULTS_SHOWN = 5
_WORST_LAST = ("match", "incomplete", "mismatch")


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, checks: Checks, folder: Path) -> None:
        super().__init__(parent)
        assert workspace.work is not None
        self._workspace, self._checks, self._work = workspace, checks, workspace.work
        self._step, self.folder = workspace.accepted_step or self._work.current, folder
        self._target, self._is_running = "", False
        self._confirmed: list[Path] = []
        self._written: list[Exported] = []
        self._parts: tuple[Step | None, list[str]] = (None, [])
        self.setWindowTitle("Export the model")
        self.resize(720, 540)
        self.picker, self.destination = TargetPicker(workspace, "Half precision"), QLineEdit()
        self.finish, self.verify = QCheckBox(), QCheckBox("Check what was written, layer by layer")
        self.keep_unsupported = QCheckBox("Keep unsupported ops, for a runtime with custom ops")
        self.in_parts, self.obstacles = QCheckBox(), Obstacles(workspace)
        self.opset = QSpinBox()
        self.opset.setSpecialValueText("as it is")
        self.finish.setChecked(self._step is self._work.current)
        self.verify.setChecked(True)
        self.in_parts.setChecked(True)
        self.browse = QPushButton("Choose…", autoDefault=False)
        self._form = QFormLayout(verticalSpacing=8)
        self._form.addRow("Target", self.picker)
        self._form.addRow("Destination", row(self.destination, self.browse))
        self._opset_row = row(self.opset, None)
        self._form.addRow("Opset", self._opset_row)
        self._form.addRow("Options", column(self.finish, self.verify, self.in_parts, self.keep_unsupported))
        self.verdict, self.details = (
            Label(bold=True, wrap=True),
            QPlainTextEdit(readOnly=True, placeholderText="What was written, and its check, will show here."),
        )
        buttons = QDialogButtonBox()
        self.close_button = buttons.addButton("Close", QDialogButtonBox.ButtonRole.RejectRole)
        self.export_button = buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole)
        self.export_button.setProperty("primary", True)
        parts = self._form, self.obstacles, self.verdict, self.details, buttons
        self.setLayout(layout := column(*parts, margins=(16, 14, 16, 14), spacing=10))
        layout.setStretchFactor(self.details, 1)
        self.verdict.hide()
        buttons.accepted.connect(self._start)
        buttons.rejected.connect(self.reject)
        self.browse.clicked.connect(self._browse)
        for lane in (workspace.lane, checks.lane, self.obstacles.lane):
            lane.changed.connect(self._refresh)
        for signal in (workspace.surveyed, self.finish.toggled, self.keep_unsupported.toggled):
            signal.connect(self._refresh)
        self._latest = self._work.current
        self._refresh()

    def reject(self) -> None:
        if not self._is_running:
            self.obstacles.lane.cancel()
            super().reject()
        for lane in (self._workspace.lane, self._checks.lane) if self._is_running else ():
            lane.cancel()

    def _refresh(self) -> None:
        work, workspace = self._work, self._workspace
        if self._target != work.target.name:
            self._target = work.target.name
            self._suggest_destination()
            self._say("", theme.MUTED, [])  # the verdict was on another target's file
            if opsets := work.target.opsets:
                self.opset.setRange(opsets[0] - 1, opsets[-1])
        if self._step not in work.steps or self._latest is not work.current:
            self._step = self._latest = work.current
        is_idle = not self._is_running and not workspace.is_editing
        for widget in (self.destination, self.browse, self.finish, self.verify, self.opset, self.in_parts):
            widget.setEnabled(is_idle)
        for control in (self.picker, self.obstacles.split):
            control.setEnabled(is_idle and work.can(Ability.CONVERT))
        self.close_button.setText("Cancel" if self._is_running else "Close")
        self._form.setRowVisible(self._opset_row, bool(work.target.opsets))
        self.finish.setVisible(
            work.can(Ability.CONVERT) and (not workspace.is_through or self._step is not work.current)
        )
        self.finish.setText(f"Go on to the end of the passes, instead of writing {self._step.label}")
        if is_idle:
            step = work.current if self._finishes else self._step
            self.obstacles.look_at(None if self._finishes and not workspace.is_through else step)
            if step is not self._parts[0]:
                self._parts = step, list(parts_of(work, step))
        self.in_parts.setVisible(bool(self._parts[1]))
        self.in_parts.setText(f"Write each part on its own, as {', '.join(f'…_{name}' for name in self._parts[1])}")
        self.keep_unsupported.setVisible(work.target.takes_custom_ops and bool(self.obstacles.problems))
        is_blocked = work.target.why_unavailable() or (self.obstacles.problems and not self._keeps_unsupported)
        self.export_button.setEnabled(is_idle and not is_blocked)
        if self._is_running and (activity := workspace.lane.activity or self._checks.lane.activity):
            self.verdict.show_text(f"{activity}…", theme.MUTED)

    def _suggest_destination(self) -> None:
        target, source = self._work.target, self._work.file.path
        name = f"{source.stem}_converted{target.suffix}" if target.suffix else f"{source.stem}_{target.name}"
        self.destination.setText(str(self.folder / name))

    @property
    def _finishes(self) -> bool:
        return self.finish.isChecked() and not self.finish.isHidden()

    @property
    def _keeps_unsupported(self) -> bool:
        return self._work.target.takes_custom_ops and self.keep_unsupported.isChecked()

    def _say(self, headline: str, colour: QColor, lines: list[str]) -> None:
        self.verdict.show_text(headline, colour)
        self.verdict.setVisible(bool(headline))
        self.details.setPlainText("\n".join(lines))

    def _browse(self) -> None:
        target, start = self._work.target, self.destination.text()
        if target.suffix:
            name = QFileDialog.getSaveFileName(self, "Export", start, f"{target.title} model (*{target.suffix})")[0]
        else:
            name = QFileDialog.getExistingDirectory(
                self, f"A folder for the {target.title} files", str(Path(start).parent)
            )
        if name:
            self.destination.setText(name)
            self._confirmed = [Path(name)] if target.suffix else []  # the file dialog has asked

    @property
    def path(self) -> Path:
        path, suffix = Path(self.destination.text().strip()).absolute(), self._work.target.suffix
        return path if not suffix or path.suffix.lower() == suffix else path.with_name(path.name + suffix)

    def _start(self) -> None:
        path, suffix = self.path, self._work.target.suffix
        if not self.destination.text().strip():
            self._say("Choose a destination", theme.WARNING, [])
            return
        names = self._parts[1] if self.in_parts.isChecked() else []
        parts = {name: path.with_name(f"{path.stem if suffix else path.name}_{name}{suffix}") for name in names}
        paths = list(parts.values()) or [path]
        try:
            check_suffix(Path(self.destination.text().strip()), self._work.target)
            for each in paths:
                check_destination(each, self._work.target, self._work.read_files)
        except InspectorError as error:
            self._say("Choose another destination", theme.WARNING, [str(error)])
            return
        taken = [each for each in paths if (any(each.iterdir()) if each.is_dir() else each.exists())]
        if taken and paths != self._confirmed:
            self._confirmed = paths
            what = "Files of the same names in it" if taken[0].is_dir() else "They" if taken[1:] else "It"
            headline = f"{' and '.join(each.name for each in taken)} exist{'' if taken[1:] else 's'}"
            self._say(headline, theme.WARNING, [f"{what} will be replaced if you press Export again."])
            return
        self.folder, self._is_running, self._written = path.parent, True, []
        self._say("Exporting…", theme.MUTED, [])
        if self._finishes:
            stepping.run_all(self._workspace, lambda: self._write(self._work.current, path, parts), self._stopped)
        else:
            self._write(self._step, path, parts)
        self._refresh()

    def _write(self, step: Step, path: Path, parts: dict[str, Path]) -> None:
        work, verify, keep, self._step = self._work, self.verify.isChecked(), self._keeps_unsupported, step
        opset = self.opset.value() if self.opset.value() in work.target.opsets else None

        def write(step: Step, path: Path, progress: Progress) -> Report:
            self._written.append(write_and_check(work, path, step, progress, verify, opset, keep))
            return self._written[-1].report

        def write_parts(progress: Progress) -> None:
            for name, outputs in parts_of(work, step).items():
                write(part_step(step, outputs, f"The {name}", progress), parts[name], progress)

        if parts:  # no report of theirs is the step's
            self._checks.submit(write_parts, self._done, self._stopped)
        else:
            self._checks.run(step, lambda _, progress: write(step, path, progress), self._done, self._stopped)

    def _done(self, _: object) -> None:
        self._is_running, self._confirmed, self._workspace.exported = False, [], self._step
        written = self._written
        sign, colour = theme.VERDICT[max((each.report.verdict for each in written), key=_WORST_LAST.index)]
        if len(written) == 1:
            headline = f"{sign} {written[0].report.summary()}"
        else:
            headline = "\n".join(
                f"{theme.VERDICT[each.report.verdict][0]} {each.report.headline}, in {each.path.name}"
                for each in written
            )
        self._say(headline, colour, ["\n\n".join(map(_account, written))])
        for each in written:
            self._workspace.said.emit(f"Wrote {each.path}. {each.report.summary()}.")
        self._refresh()

    def _stopped(self) -> None:
        self._is_running = False
        headline = "The export stopped before its end" if self._written else "Nothing was written"
        self._say(headline, theme.WARNING, ["\n\n".join(map(_account, self._written))])
        self._refresh()


def _account(written: Exported) -> str:
    path, report, facts = written
    opset = f", opset {facts.opset}" if facts.opset else ""
    lines = [f"Wrote {path}: {size_text(facts.size)}{opset}.", *(f"    {end}" for end in facts.ends)]
    if report.reference:
        lines.append(f"Checked with {report.runtime} against {report.reference}, on {report.feed}.")
    lines += [f"{each.source} is at fault. {each.note or ''}" for each in report.faults[:_FAULTS_SHOWN]]
    return "\n".join(lines + [f"{note}." for note in report.notes])

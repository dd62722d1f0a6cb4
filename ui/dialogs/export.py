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
from inspector.conversion.exports import export_model
from inspector.conversion.problems import by_op
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability, Work
from inspector.errors import InspectorError
from inspector.passes.base import counted
from inspector.progress import Progress
from ui.dialogs.target_picker import TargetPicker
from ui.state import stepping
from ui.state.checks import Checks
from ui.state.workspace import Workspace
from ui.widgets import Label, column, row, theme

_FAULTS_SHOWN = 5


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, checks: Checks, folder: Path) -> None:
        super().__init__(parent)
        assert workspace.work is not None
        self._workspace, self._checks, self._work = workspace, checks, workspace.work
        self._step, self.folder = workspace.accepted_step or self._work.current, folder
        self._target, self._is_running = "", False
        self._confirmed: Path | None = None
        self.setWindowTitle("Export the model")
        self.resize(640, 420)
        self.picker, self.destination = TargetPicker(workspace, "Half precision"), QLineEdit()
        self.finish, self.verify = QCheckBox(), QCheckBox("Check what was written, layer by layer")
        self.keep_unsupported = QCheckBox("Keep unsupported ops, for a runtime with custom ops")
        self.opset = QSpinBox()
        self.opset.setSpecialValueText("as it is")
        self.finish.setChecked(self._step is self._work.current)
        self.verify.setChecked(True)
        self.browse = QPushButton("Choose…", autoDefault=False)
        self._form = QFormLayout(verticalSpacing=8)
        self._form.addRow("Target", self.picker)
        self._form.addRow("Destination", row(self.destination, self.browse))
        self._opset_row = row(self.opset, None)
        self._form.addRow("Opset", self._opset_row)
        self._form.addRow("Options", column(self.finish, self.verify, self.keep_unsupported))
        self.verdict, self.details = (
            Label(bold=True, wrap=True),
            QPlainTextEdit(readOnly=True, placeholderText="The check of what was written will show here."),
        )
        buttons = QDialogButtonBox()
        self.close_button = buttons.addButton("Close", QDialogButtonBox.ButtonRole.RejectRole)
        self.export_button = buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole)
        self.export_button.setProperty("primary", True)
        self.setLayout(column(self._form, self.verdict, self.details, buttons, margins=(16, 14, 16, 14), spacing=10))
        buttons.accepted.connect(self._start)
        buttons.rejected.connect(self.reject)
        self.browse.clicked.connect(self._browse)
        for lane in (workspace.lane, checks.lane):
            lane.changed.connect(self._refresh)
        workspace.surveyed.connect(self._show_problems)
        self._refresh()
        self._show_problems()

    def reject(self) -> None:
        if not self._is_running:
            super().reject()
        for lane in (self._workspace.lane, self._checks.lane) if self._is_running else ():
            lane.cancel()

    def _refresh(self) -> None:
        work, workspace = self._work, self._workspace
        if self._target != work.target.name:
            self._target = work.target.name
            self._suggest_destination()
            if opsets := work.target.opsets:
                self.opset.setRange(opsets[0] - 1, opsets[-1])
        if self._step not in work.steps:
            self._step = work.current
        is_idle = not self._is_running and not workspace.is_editing
        for widget in (self.export_button, self.destination, self.browse, self.finish, self.verify, self.opset):
            widget.setEnabled(is_idle)
        self.picker.setEnabled(is_idle and work.can(Ability.CONVERT))
        self.close_button.setText("Cancel" if self._is_running else "Close")
        self._form.setRowVisible(self._opset_row, bool(work.target.opsets))
        self.keep_unsupported.setVisible(work.target.takes_custom_ops and bool(workspace.problems))
        self.finish.setVisible(
            work.can(Ability.CONVERT) and (not workspace.is_through or self._step is not work.current)
        )
        self.finish.setText(f"Go on to the end of the passes, instead of writing {self._step.label}")
        if self._is_running and (activity := workspace.lane.activity or self._checks.lane.activity):
            self.verdict.show_text(f"{activity}…", theme.MUTED)

    def _suggest_destination(self) -> None:
        target, source = self._work.target, self._work.file.path
        name = f"{source.stem}_converted{target.suffix}" if target.suffix else f"{source.stem}_{target.name}"
        self.destination.setText(str(self.folder / name))

    def _show_problems(self) -> None:
        problems, title = self._workspace.problems, self._work.target.title
        if self._is_running:
            return
        if missing := self._work.target.why_unavailable():
            self._say(f"{title} is not available", theme.WARNING, [missing])
        elif problems:
            lines = [
                f"{op} ({counted(len(group), 'node')}): {group[0].reason}" for op, group in by_op(problems).items()
            ]
            self._say(f"{title} cannot take {counted(len(problems), 'node')} of this model", theme.WARNING, lines)
        elif self._workspace.is_surveyed:
            self._say(f"{title} can take every op of this model", theme.MUTED, [])
        else:
            self._say("", theme.MUTED, [])
        self._refresh()

    def _say(self, headline: str, colour: QColor, lines: list[str]) -> None:
        self.verdict.show_text(headline, colour)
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
            self._confirmed = Path(name) if target.suffix else None  # the file dialog has asked

    @property
    def path(self) -> Path:
        path, suffix = Path(self.destination.text().strip()).absolute(), self._work.target.suffix
        return path if not suffix or path.suffix.lower() == suffix else path.with_name(path.name + suffix)

    def _start(self) -> None:
        path = self.path
        if not self.destination.text().strip():
            self._say("Choose a destination", theme.WARNING, [])
            return
        try:
            check_suffix(Path(self.destination.text().strip()), self._work.target)
            check_destination(path, self._work.target, self._work.read_files)
        except InspectorError as error:
            self._say("Choose another destination", theme.WARNING, [str(error)])
            return
        if path != self._confirmed and (any(path.iterdir()) if path.is_dir() else path.exists()):
            self._confirmed = path
            what = "Files of the same names in it" if path.is_dir() else "It"
            self._say(f"{path.name} exists", theme.WARNING, [f"{what} will be replaced if you press Export again."])
            return
        self.folder, self._is_running = path.parent, True
        self._say("Exporting…", theme.MUTED, [])
        if self.finish.isChecked() and not self.finish.isHidden():
            stepping.run_all(self._workspace, lambda: self._write(self._work.current, path), self._stopped)
        else:
            self._write(self._step, path)
        self._refresh()

    def _write(self, step: Step, path: Path) -> None:
        target, verify, self._step = self._work.target, self.verify.isChecked(), step
        opset = self.opset.value() if self.opset.value() in target.opsets else None
        keep = target.takes_custom_ops and self.keep_unsupported.isChecked()

        def write(work: Work, progress: Progress) -> Report:
            return export_model(work, path, step, progress, verify, opset, keep)

        self._checks.run(step, write, lambda report: self._done(path, report), self._stopped)

    def _done(self, path: Path, report: Report) -> None:
        self._is_running, self._confirmed = False, None
        sign, colour = theme.VERDICT[report.verdict]
        lines = [f"Wrote {path}."]
        if report.reference:
            lines.append(f"Checked with {report.runtime} against {report.reference}, on {report.feed}.")
        lines += [f"{each.source} is at fault. {each.note or ''}" for each in report.faults[:_FAULTS_SHOWN]]
        self._say(f"{sign} {report.summary()}", colour, lines + [f"{note}." for note in report.notes])
        self._workspace.said.emit(f"Wrote {path}. {report.summary()}.")
        self._refresh()

    def _stopped(self) -> None:
        self._is_running = False
        self._say("Nothing was written", theme.WARNING, [])
        self._refresh()

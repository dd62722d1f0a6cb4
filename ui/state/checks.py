"""The checks of the open model's steps. Once the source has been run, they follow the step on screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.compare.reports.report import Layer, Report
from inspector.compare.samples.feed import Feed
from inspector.compare.sites import layers_of_sites, rounded_nodes
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability, Work
from inspector.files import Stamps, changed_between
from inspector.passes import half_precision
from inspector.passes.fold_review import Fold
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.state.workspace import Callback, Workspace

_WATCH_MILLISECONDS = 1000


@dataclass(frozen=True)
class _Checked:
    """A step's report, with what the window derives from it."""

    report: Report
    site_layers: dict[str, Layer]
    source_nodes: dict[str, str]
    rounded_nodes: dict[str, str]

    @classmethod
    def of(cls, work: Work, step: Step, report: Report) -> "_Checked":
        sites = layers_of_sites(step.model, [site for site in step.sites if site.id not in step.declined], report)
        tensors = work.source.tensors
        makers = ((each.node, tensors[each.source].producer()) for each in report.layers if each.source in tensors)
        twins = {node: maker.name for node, maker in makers if node and maker and maker.name}
        rounded = rounded_nodes(step.model, report)
        return cls(
            report, sites, twins | {name: twins[node] for name, node in rounded.items() if node in twins}, rounded
        )


class Checks(QObject):
    """Reports are values. They are dropped when the settings change, and never altered."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.lane = Lane(self)
        self.sample: str | None = None
        """The one whose rows are shown. With None, each row shows its worst."""
        self._workspace = workspace
        self._checked: WeakKeyDictionary[Step, _Checked] = WeakKeyDictionary()
        self._site_layers: WeakKeyDictionary[Step, dict[str, Layer]] = WeakKeyDictionary()
        self._on_sample: tuple[Report | None, str | None, Report | None] = (None, None, None)
        self._is_wanted = False
        self._is_paused = False
        workspace.opened.connect(self._start_afresh)
        workspace.closed.connect(self._start_afresh)
        workspace.reloaded.connect(self._start_over)
        workspace.view_changed.connect(self._follow)
        self.changed_files: list[Path] = []
        """While there are any, there is no verdict."""
        self._feed_stamps: tuple[object, Stamps] = (None, {})
        watch = QTimer(self, interval=_WATCH_MILLISECONDS)  # a file watcher loses a file that is replaced
        watch.timeout.connect(self.look_at_files)
        watch.start()

    @property
    def _on_screen(self) -> _Checked | None:
        return self._checked.get(view.step) if (view := self._workspace.view) else None

    @property
    def report(self) -> Report | None:
        """Of the step on screen, and never of another."""
        return checked.report if (checked := self._on_screen) else None

    @property
    def shown(self) -> Report | None:
        """The report whose rows are on screen: that on the chosen sample, once it is there."""
        report, sample, on_sample = self._on_sample
        return on_sample if report is self.report and sample == self.sample else self.report

    @property
    def source_nodes(self) -> dict[str, str]:
        """For each compared node of the step on screen, the source node that it stands for."""
        return checked.source_nodes if (checked := self._on_screen) else {}

    def node_with_the_row(self, node: str | None) -> str | None:
        """A quantiser shares the row of the layer whose result it rounds."""
        return checked.rounded_nodes.get(node or "", node) if (checked := self._on_screen) else node

    @property
    def site_layers(self) -> dict[str, Layer]:
        """The worst layer that each site of the pass on screen touches, from a run in which it was ticked."""
        return self.site_layers_of(view.step) if (view := self._workspace.view) else {}

    def site_layers_of(self, step: Step) -> dict[str, Layer]:
        return self._site_layers.get(step.previous, {}) if step.previous else {}

    def compare(self) -> None:
        self.look_at_files()
        self._is_wanted, self._is_paused = True, False
        self._follow()

    def look_at_files(self) -> None:
        """Changed samples are compared again. A changed model waits to be reloaded."""
        if (work := self._workspace.work) is None:
            return
        changed, (feed, before), now = work.changed_files, self._feed_stamps, work.settings.feed.stamps()
        self._feed_stamps = work.settings.feed, now
        if changed != self.changed_files or (feed is work.settings.feed and changed_between(before, now)):
            self._start_over(changed)
            self._follow()

    def show_sample(self, sample: str | None) -> None:
        self.sample, self._is_paused = sample, False
        self._follow()

    def set_feed(self, feed: Feed) -> None:
        def compare_anew() -> None:
            self._forget()
            workspace.find_problems()
            self.compare()

        workspace = self._workspace
        if workspace.work is None or not workspace.work.target.needs_static_shapes:
            self._change(feed=feed)
            return
        self._forget()
        workspace.change(
            lambda work, progress: work.set_feed(feed, progress),
            workspace.declined if workspace.is_previewing else None,
            then=compare_anew,
            stopped=self._forget,
            shows="next" if workspace.is_previewing else "result",
        )

    def set_tolerance(self, tolerance: float | None) -> None:
        self._change(tolerance=tolerance)

    def _change(self, **settings: Any) -> None:
        if work := self._workspace.work:
            self._forget()
            work.settings = replace(work.settings, **settings)
            self.compare()

    def submit(self, job: Callable[[Progress], Any], done: Callable[[Any], None], stopped: Callback = None) -> None:
        """Queue a job that ends in no report. The step on screen may have changed by then."""

        def finish(result: Any) -> None:
            done(result)
            self._follow()

        def stop() -> None:
            if stopped:
                stopped()
            self._follow()

        self.lane.submit(job, finish, stop)

    def run(
        self,
        step: Step,
        job: Callable[[Work, Progress], Report],
        done: Callable[[Report], None] | None = None,
        stopped: Callback = None,
    ) -> None:
        """Queue any job that ends in a report on `step`."""
        if (work := self._workspace.work) is None:
            return
        basis, self._feed_stamps = self._basis, (work.settings.feed, work.settings.feed.stamps())

        def finish(checked: _Checked) -> None:
            if basis == self._basis and checked.report.reference:
                self._checked[step] = checked
                if step.previous is not None:
                    self._site_layers.setdefault(step.previous, {}).update(checked.site_layers)
            self._workspace.said.emit(f"{checked.report.headline}, at {checked.report.step}.")
            if done:
                done(checked.report)
            self._follow()

        def pause() -> None:
            """After a failure or Cancel, wait to be asked again."""
            self._is_paused = basis == self._basis
            if stopped:
                stopped()
            self._follow()

        self.lane.submit(lambda progress: _Checked.of(work, step, job(work, progress)), finish, pause)
        self.changed.emit()

    @property
    def _basis(self) -> object:
        return (work := self._workspace.work) and (work, work.settings)

    def _follow(self) -> None:
        workspace, report = self._workspace, self.report
        if report is not None and self.sample not in report.samples:
            self.sample = None
        is_free = workspace.can_check and not (
            workspace.is_editing or self.lane.is_busy or self._is_paused or self.changed_files
        )
        if is_free and workspace.view and workspace.work:
            step = workspace.view.step
            asks_for_it = step.name == half_precision.NAME or any(isinstance(site.detail, Fold) for site in step.sites)
            if report is None and (self._is_wanted or asks_for_it):
                self._is_wanted = True
                self.run(step, lambda work, progress: work.check(step, progress))
            elif report is not None and self.sample is not None and self.shown is report:
                self._run_sample(workspace.work, step, report, self.sample)
        self.changed.emit()

    def _run_sample(self, work: Work, step: Step, report: Report, sample: str) -> None:
        def done(on_sample: Report) -> None:
            self._on_sample = report, sample, on_sample
            self._follow()

        self.lane.submit(
            lambda progress: work.check(step, progress, sample=sample), done, lambda: self.show_sample(None)
        )

    def _start_over(self, changed_files: Sequence[Path] = ()) -> None:
        was_wanted = self._is_wanted or bool(self._checked)
        self._forget()
        self._is_wanted, self.changed_files = was_wanted, list(changed_files)

    def _start_afresh(self) -> None:
        self._start_over()
        self._is_wanted = not self._workspace.can(Ability.CONVERT)  # then checking is all that there is to do

    def _forget(self) -> None:
        if self._is_wanted:
            self.lane.cancel()
        self._checked.clear()
        self._site_layers.clear()
        self.sample, self._on_sample = None, (None, None, None)
        self._is_wanted = self._is_paused = False

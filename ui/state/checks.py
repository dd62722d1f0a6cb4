"""The comparisons of the open model's steps. Once the source has been run, they follow the step on screen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from inspector.compare.feeds import Feed
from inspector.compare.reports.report import Layer, Report
from inspector.compare.sites import layers_of_sites
from inspector.conversion.conversion import Conversion
from inspector.conversion.steps import Step
from inspector.passes import half_precision
from inspector.passes.fold_review import Fold
from inspector.progress import Progress
from ui.jobs.lane import Lane
from ui.state.workspace import Callback, Workspace


class Checks(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.lane = Lane(self)
        self._workspace = workspace
        self._reports: WeakKeyDictionary[Step, Report] = WeakKeyDictionary()
        self._site_layers: WeakKeyDictionary[Step, dict[str, Layer]] = WeakKeyDictionary()
        self._source_nodes: WeakKeyDictionary[Step, dict[str, str]] = WeakKeyDictionary()
        self._is_wanted = False
        self._is_paused = False
        workspace.opened.connect(self._start_afresh)
        workspace.view_changed.connect(self._follow)

    @property
    def report(self) -> Report | None:
        """Of the step on screen, and never of another."""
        view = self._workspace.view
        return self._reports.get(view.step) if view else None

    @property
    def source_nodes(self) -> dict[str, str]:
        """For each compared node of the step on screen, the source node that it stands for."""
        view = self._workspace.view
        return self._source_nodes.get(view.step, {}) if view else {}

    @property
    def site_layers(self) -> dict[str, Layer]:
        """The worst layer that each site of the pass on screen touches, from a run in which it was ticked."""
        view = self._workspace.view
        start = view.step.previous if view else None
        return self._site_layers.get(start, {}) if start else {}

    def compare(self) -> None:
        self._is_wanted, self._is_paused = True, False
        self._follow()

    def set_feed(self, feed: Feed) -> None:
        def compare_anew() -> None:
            self._forget()
            workspace.find_problems()
            self.compare()

        workspace = self._workspace
        if workspace.conversion is None or not workspace.conversion.target.needs_static_shapes:
            self._change("feed", feed)
            return
        self._forget()
        workspace.change(
            lambda conversion, progress: conversion.change_feed(feed, progress),
            workspace.declined if workspace.is_previewing else None,
            then=compare_anew,
            stopped=self._forget,
            shows="next" if workspace.is_previewing else "result",
        )

    def set_tolerance(self, tolerance: float | None) -> None:
        self._change("tolerance", tolerance)

    def _change(self, setting: str, value: Any) -> None:
        workspace = self._workspace
        if workspace.comparison is not None and workspace.request is not None:
            # Tensors that agree on one input, or within one tolerance, need not be twins under another.
            workspace.open(replace(workspace.request, **{setting: value}))
        elif workspace.conversion is not None:
            self._forget()
            setattr(workspace.conversion, setting, value)
            self.compare()

    def submit(self, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        """Queue a job that ends in no report. The step on screen may have changed by then."""

        def finish(result: Any) -> None:
            done(result)
            self._follow()

        self.lane.submit(work, finish, self._follow)

    def run(
        self,
        step: Step,
        work: Callable[[Conversion, Progress], Report],
        done: Callable[[Report], None] | None = None,
        stopped: Callback = None,
    ) -> None:
        """Queue any job that ends in a report on `step`."""
        conversion = self._workspace.conversion
        if conversion is None:
            return
        settings = _settings(conversion)

        def measure(progress: Progress) -> tuple[Report, dict[str, Layer], dict[str, str]]:
            report = work(conversion, progress)
            sites = layers_of_sites(step.model, [s for s in step.sites if s.id not in step.declined], report)
            twins = {
                each.node: twin for each in report.layers if each.node and (twin := conversion.source_node_of(each))
            }
            return report, sites, twins

        def finish(result: tuple[Report, dict[str, Layer], dict[str, str]]) -> None:
            if settings == _settings(self._workspace.conversion) and result[0].reference:
                self._reports[step], self._source_nodes[step] = result[0], result[2]
                if step.previous is not None:
                    self._site_layers.setdefault(step.previous, {}).update(result[1])
            self._workspace.said.emit(f"{result[0].summary()}, at {result[0].step}.")
            if done:
                done(result[0])
            self._follow()

        def pause() -> None:
            """After a failure or Cancel, wait to be asked again."""
            self._is_paused = settings == _settings(self._workspace.conversion)
            if stopped:
                stopped()
            self._follow()

        self.lane.submit(measure, finish, pause)
        self.changed.emit()

    def _follow(self) -> None:
        view = None if self._workspace.shows_only_the_reference or self._workspace.is_editing else self._workspace.view
        if view is not None and self.report is None and not self.lane.is_busy and not self._is_paused:
            step = view.step
            is_lossy = step.name == half_precision.NAME
            if self._is_wanted or is_lossy or any(isinstance(site.detail, Fold) for site in step.sites):
                self._is_wanted = True
                self.run(step, lambda conversion, progress: conversion.compare(step, progress=progress))
        self.changed.emit()

    def _start_afresh(self) -> None:
        self._forget()
        self._is_wanted = self._workspace.comparison is not None

    def _forget(self) -> None:
        if self._is_wanted:
            self.lane.cancel()
        self._reports.clear()
        self._site_layers.clear()
        self._source_nodes.clear()
        self._is_wanted = self._is_paused = False


def _settings(conversion: Conversion | None) -> object:
    """All that a step's report depends on."""
    return conversion and (conversion, conversion.feed, conversion.tolerance)

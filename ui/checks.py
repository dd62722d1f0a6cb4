"""The comparisons of the open model's steps. Once the source has been run, they follow the step on screen."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, Signal

from inspector.compare.feeds import Feed
from inspector.compare.report import Layer, Report
from inspector.compare.sites import layers_of_sites
from inspector.conversion import Conversion
from inspector.passes.fold_review import Fold
from inspector.progress import Progress
from inspector.steps import Step
from ui.jobs import Lane
from ui.workspace import Workspace


class Checks(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.lane = Lane(self)
        self._workspace = workspace
        self._reports: WeakKeyDictionary[Step, Report] = WeakKeyDictionary()
        self._site_layers: WeakKeyDictionary[Step, dict[str, Layer]] = WeakKeyDictionary()
        self._is_wanted = False
        self._is_paused = False
        workspace.opened.connect(self._forget)
        workspace.view_changed.connect(self._follow)

    @property
    def report(self) -> Report | None:
        """Of the step on screen, and never of another."""
        view = self._workspace.view
        return self._reports.get(view.step) if view else None

    def layer_of_site(self, site_id: str) -> Layer | None:
        """The worst layer that a site of the pass on screen touches, from a run in which it was ticked."""
        view = self._workspace.view
        start = view.step.previous if view else None
        return self._site_layers.get(start, {}).get(site_id) if start else None

    def compare(self) -> None:
        self._is_wanted, self._is_paused = True, False
        self._follow()

    def set_feed(self, feed: Feed) -> None:
        if self._workspace.conversion is not None:
            self._forget()
            self._workspace.conversion.feed = feed
            self.compare()

    def run(
        self, step: Step, work: Callable[[Conversion, Progress], Report], done: Callable[[Report], None] | None = None
    ) -> None:
        """Queue any job that ends in a report on `step`."""
        conversion = self._workspace.conversion
        if conversion is None:
            return
        feed = conversion.feed

        def measure(progress: Progress) -> tuple[Report, dict[str, Layer]]:
            report = work(conversion, progress)
            return report, layers_of_sites(step.model, [s for s in step.sites if s.id not in step.declined], report)

        def finish(result: tuple[Report, dict[str, Layer]]) -> None:
            if conversion is self._workspace.conversion and conversion.feed == feed:
                self._reports[step] = result[0]
                if step.previous is not None:
                    self._site_layers.setdefault(step.previous, {}).update(result[1])
            self._workspace.said.emit(f"{result[0].summary()}, at {result[0].step}.")
            if done:
                done(result[0])
            self._follow()

        self.lane.submit(measure, finish, lambda: self._pause(conversion, feed))
        self.changed.emit()

    def _follow(self) -> None:
        view = self._workspace.view
        if view is not None and self.report is None and not self.lane.is_busy and not self._is_paused:
            step = view.step
            if self._is_wanted or any(isinstance(site.detail, Fold) for site in step.sites):
                self._is_wanted = True
                self.run(step, lambda conversion, progress: conversion.compare(step, progress=progress))
        self.changed.emit()

    def _pause(self, conversion: Conversion, feed: Feed) -> None:
        """After a failure or Cancel, wait to be asked again."""
        self._is_paused = conversion is self._workspace.conversion and conversion.feed == feed
        self._follow()

    def _forget(self) -> None:
        if self._is_wanted:
            self.lane.cancel()
        self._reports.clear()
        self._site_layers.clear()
        self._is_wanted = self._is_paused = False

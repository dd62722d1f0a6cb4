"""Another tool's conversion of the source: its file, its pins and its repairs."""

from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from inspector.backends.base import Choice, ModelFile
from inspector.backends.onnx.runtime import runner_of
from inspector.backends.subject import Subject
from inspector.compare.pairing.ends import pair_inputs
from inspector.compare.reference import Source
from inspector.conversion.opening import open_file
from inspector.conversion.repairs import REPAIR
from inspector.conversion.steps import Step
from inspector.errors import InspectorError
from inspector.graph.boundary import find_tensor, tensors_by_name
from inspector.progress import Progress


class Theirs:
    """The converted side of a comparison. It may be any file that a backend reads for that role."""

    def __init__(self, source: Source, path: Path, progress: Progress) -> None:
        self.file: ModelFile = open_file(Choice(path), {}, (), {}, progress, "converted")
        self.stamps_at_opening = self.file.stamps()
        if self.file.view_only or not (self.file.runner or self.file.backend.converts):
            raise InspectorError(f"Cannot compare with {path}: {self.file.view_only or self.file.missing_framework}.")
        self._source, self._runner = source, self.file.runner or runner_of(self.file.model)  # its stand-in is what runs
        self._subjects: WeakKeyDictionary[Step, Subject] = WeakKeyDictionary()
        self._runner.worker.start()
        try:
            if self._runner.can_be_fed:
                pair_inputs(source, self.file.model.graph)
        except InspectorError as error:
            raise InspectorError(f"Cannot compare with {path}: {error}") from error

    def as_given(self, source: Step, pins: Mapping[str, str | None]) -> Step:
        """The step that shows it. If it cannot be drawn, the source's graph stands in."""
        if not self.file.backend.is_drawn:
            if pins:
                raise InspectorError("A dump has no graph, so its tensors cannot be pinned.")
            return source
        for converted, origin in pins.items():
            find_tensor(tensors_by_name(self.file.model.graph), converted)
            if origin is not None and find_tensor(self._source.tensors, origin) not in self._source.varying:
                raise InspectorError(f"{origin} is a constant or a shape, and only data can be paired.")
        return Step("converted", self.file.path.name, self.file.model, source, pins=pins)

    def stands_for(self, step: Step) -> bool:
        return step.is_theirs or not self.file.backend.is_drawn

    def subject_of(self, step: Step) -> Subject:
        """The file as given, not as we would write it, until it has been changed."""
        if not self.stands_for(step):
            raise InspectorError("That step is the source, which is not checked against itself.")
        if (subject := self._subjects.get(step)) is None:
            file, run_edited = self.file, self.file.backend.run_edited
            is_changed = step.edited_from is not None
            subject = self._subjects[step] = Subject(
                step.model if is_changed else file.model,
                run_edited(step.model) if is_changed and run_edited else self._runner,
                file.path.name + (", repaired" if step.name == REPAIR else ", edited" if is_changed else ""),
                pins=pins_of(step),
                domain=file.backend.dialect.domain if file.backend.dialect else None,
                precision=file.precision,
                is_drawn=file.backend.is_drawn,
                run_edited=run_edited,
                advice=file.backend.advice,
                remarks=tuple(each for each in file.remarks if each not in file.hazards),
                runtime_faults=tuple(each for each in file.hazards if each not in self._source.file.hazards),
            )
        return subject


def pins_of(step: Step) -> Mapping[str, str | None]:
    return next((each.pins for each in step.history if each.pins is not None), {})

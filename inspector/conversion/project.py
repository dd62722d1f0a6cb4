"""Save the choices that were made, and replay them. A project holds names and numbers, and never code."""

import hashlib
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from inspector.backends.base import Choice, ModelFile
from inspector.backends.contents import why_no_model
from inspector.compare.samples.feed import Feed
from inspector.compare.samples.preprocessing import ImageSettings
from inspector.conversion.history import redone_step
from inspector.conversion.kept_in_float import keep_in_float
from inspector.conversion.passes import Passes
from inspector.conversion.project_format import FORMAT, Choices, Converted, Header, Inputs, Model, Project, migrated
from inspector.conversion.repairs import KEEP_IN_FLOAT, REPAIR
from inspector.conversion.theirs import pins_of
from inspector.conversion.work import Request, Settings, Work
from inspector.errors import InspectorError, ModelNeeded
from inspector.files import staged
from inspector.progress import Progress


class Moved(NamedTuple):
    """Files to use in the place of the saved ones, even if they have changed."""

    source: Path | None = None
    weights: Path | None = None
    converted: Path | None = None


def save(work: Work, path: Path) -> None:
    request, steps, passes, theirs = work.request, work.steps, work.passes, work.theirs
    choice, feed, folder = request.choice, request.settings.feed, path.parent
    with staged(path, [file for file in work.read_files if file != work.project]) as draft:
        project = Project(
            format=FORMAT,
            source=Model(
                path=_relative(choice.path, folder),
                sha256=_fingerprint(work.file, work.stamps_at_opening),
                weights=None if choice.weights is None else _relative(choice.weights, folder),
                signature=choice.signature,
                inputs={name: None if shape is None else list(shape) for name, shape in request.inputs.items()},
                outputs=list(request.outputs),
            ),
            converted=None
            if theirs is None
            else Converted(
                path=_relative(theirs.file.path, folder),
                sha256=_fingerprint(theirs.file, theirs.stamps_at_opening),
                pins=dict(pins_of(steps[-1])),
            ),
            target=request.target,
            fp16=request.fp16,
            tolerance=request.settings.tolerance,
            feed=Inputs(
                paths=[_relative(each, folder) for each in feed.paths],
                seed=feed.seed,
                shapes={name: list(shape) for name, shape in feed.shapes.items()},
                image_mean=feed.image.mean,
                image_std=feed.image.std,
                image_is_bgr=feed.image.is_bgr,
            ),
            steps=_choices(work),
            planned=[each.name for each in passes.planned] if passes else [],
            disabled=sorted(passes.disabled) if passes else [],
        )
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(project), indent=1) + b"\n")


def _choices(work: Work) -> list[Choices]:
    return [
        Choices(
            name=step.name,
            nodes=step.node_count,
            declined=sorted(step.declined),
            skipped=step.skipped,
            settings=step.action.settings,
            fixes=[site.id for site in step.sites] if step.name == REPAIR else [],
        )
        for step in work.steps
        if step.action
    ]


def reloaded(old: Work, progress: Progress) -> Work:
    """Its files read again, with the pins and the steps that still apply. A remark names those that do not."""
    work, remarks = Work(old.request, progress, learns_shapes=True), []
    work.project = old.project
    for converted, source in pins_of(old.current).items():
        try:
            work.pin({converted: source})
        except InspectorError as error:
            remarks.append(f"The pin of {converted} was dropped: {str(error).removesuffix('.')}")
    try:
        _replay(work, _choices(old), progress)
        if work.passes and old.passes:
            _plan(work.passes, [each.name for each in old.passes.planned], old.passes.disabled)
    except InspectorError as error:
        remarks.append(f"The steps after {work.current.label} were dropped: {str(error).removesuffix('.')}")
    work.source.file = replace(work.file, remarks=(*work.file.remarks, *remarks))
    return work


def _plan(passes: Passes, names: Sequence[str], disabled: Collection[str]) -> list[str]:
    """Returns remarks."""
    known = {each.name: each for each in passes.recipe.passes}
    passes.plan([known[name] for name in names if name in known], disabled)
    return [f"The planned pass {name} is not installed" for name in names if name not in known]


def replay(path: Path, moved: Moved, feed: Sequence[Path], progress: Progress) -> Work:
    """`feed`, if there is one, replaces the saved one."""
    project, remarks = _read(path), list[str]()
    saved, theirs, inputs = project.source, project.converted, project.feed
    model = moved.source or _saved_file(path, saved, "source")
    weights = moved.weights
    if weights is None and saved.weights is not None:
        weights = path.parent / saved.weights
        weights = weights if weights.exists() else model.parent / weights.name
    if not feed and (missing := [each for each in inputs.paths if not (path.parent / each).exists()]):
        remarks.append(f"The project's inputs {path.parent / missing[0]} are missing, so random ones are used")
    elif not feed:
        feed = [path.parent / each for each in inputs.paths]
    try:
        image = ImageSettings(inputs.image_mean, inputs.image_std, inputs.image_is_bgr)
    except InspectorError as error:
        raise InspectorError(f"Cannot open {path}: {error}") from error
    settings = Settings(Feed(tuple(feed), inputs.seed, inputs.shapes, image), project.tolerance)
    converted = None if theirs is None else moved.converted or _saved_file(path, theirs, "converted")
    choice = Choice(model, weights, saved.signature)
    request = Request(choice, saved.inputs, tuple(saved.outputs), settings, project.target, project.fp16, converted)
    work = Work(request, progress, learns_shapes=True)
    work.project = path
    remarks += _changes(path, work.file, saved.sha256, "source", moved.source or moved.weights)
    if theirs and work.theirs:
        remarks += _changes(path, work.theirs.file, theirs.sha256, "converted", moved.converted)
    try:
        if theirs and theirs.pins:
            work.pin(theirs.pins)
        remarks += _replay(work, project.steps, progress)[:1]
        if work.passes is not None:
            remarks += _plan(work.passes, project.planned, project.disabled)
    except InspectorError as error:
        raise InspectorError(f"Cannot replay {path}: {error}") from error
    work.source.file = replace(work.file, remarks=(*work.file.remarks, *remarks))
    return work


def _saved_file(project: Path, saved: Model | Converted, role: str) -> Path:
    """Where it was, or else beside the project. Its hash is checked again once it has been read."""
    file = project.parent / saved.path
    namesake = project.parent / file.name
    if file.exists():
        is_copy = namesake.is_file() and not namesake.samefile(file) and _digest(namesake) == saved.sha256
        return namesake if is_copy and file.is_file() and _digest(file) != saved.sha256 else file
    beside = sorted(each for each in project.parent.iterdir() if each.suffix == file.suffix and each.is_file())
    for each in sorted(beside, key=lambda each: each != namesake):
        if _digest(each) == saved.sha256:
            return each
    if namesake.exists():  # the hash of a model in several files is not that of any one
        return namesake
    what = "model" if role == "source" else "converted model"
    raise ModelNeeded(f"Cannot open {project}: its {what} is no longer at {file}.", role)


def _digest(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def _changes(project: Path, file: ModelFile, sha256: str, role: str, chosen: Path | None) -> list[str]:
    if _fingerprint(file, file.stamps()) == sha256:
        return []
    if chosen is None:
        raise ModelNeeded(f"Cannot open {project}: {file.path} has changed since the project was saved.", role)
    return [f"{file.path.name} is not the model that the project was saved with"]


def _read(path: Path) -> Project:
    try:
        if why := why_no_model(path):
            raise InspectorError(f"Cannot open {path}: the file {why}")
        text = path.read_text("utf-8-sig")
        if (number := msgspec.json.decode(text, type=Header).format) not in range(1, FORMAT + 1):
            raise InspectorError(f"Cannot open {path}: it has format {number}, and this version reads up to {FORMAT}.")
        return migrated(msgspec.json.decode(text, type=Project))
    except OSError as error:
        raise InspectorError(f"Cannot open {path}: {error.strerror or error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InspectorError(f"Cannot open {path}: it is not a project in UTF-8 JSON. {error}.") from error


def _replay(work: Work, steps: Sequence[Choices], progress: Progress) -> list[str]:
    """Returns where it went otherwise than when it was saved."""
    differences = []
    for saved in steps:
        if saved.name == KEEP_IN_FLOAT:
            step = keep_in_float(work, _layers(saved), progress)
        elif saved.settings is not None:
            step = work.edit(saved.name, saved.settings, progress)
        elif work.passes is not None:
            made = redone_step(
                work.current, work.passes.recipe.named(saved.name), saved.skipped, saved.declined, progress
            )
            step = work.passes.accept(made, progress=progress)
        elif saved.name == REPAIR:
            step = work.repair(progress)
        else:
            raise InspectorError(f"A comparison has no pass named {saved.name}.")
        fixes = [site.id for site in step.sites] if step.name == REPAIR else []
        if (step.node_count, step.declined, fixes) != (saved.nodes, set(saved.declined), saved.fixes):
            differences.append(f"From {step.label} on, the replay differs from the project as it was saved")
    return differences


def _layers(saved: Choices) -> list[str]:
    try:
        return msgspec.convert((saved.settings or {}).get("layers"), list[str])
    except msgspec.ValidationError as error:
        raise InspectorError(f"The layers to keep in float are not a list of names. {error}.") from error


def _relative(file: Path, folder: Path) -> str:
    file, folder = file.absolute(), folder.resolve()
    file = file.parent.resolve() / file.name
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def _fingerprint(source: ModelFile, stamps_at_opening: object) -> str:
    """Of the contents alone, so that the files may be renamed. Empty if they have changed since they were read."""
    if source.stamps() != stamps_at_opening:
        return ""
    digests = list(map(_digest, dict.fromkeys(file.resolve() for file in source.all_files if file.is_file())))
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()

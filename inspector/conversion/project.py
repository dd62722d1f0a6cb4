"""Save a conversion's choices, and replay them. A project holds names and numbers, and never code."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from inspector.backends.contents import why_no_model
from inspector.backends.model_file import Source
from inspector.compare.feeds import Feed, ImageSettings
from inspector.conversion.conversion import Conversion
from inspector.conversion.history import redone_step
from inspector.conversion.project_format import FORMAT, Choices, Header, Inputs, Model, Project
from inspector.errors import InspectorError, SourceNeeded
from inspector.files import PathLike, staged
from inspector.progress import Progress


def save_project(conversion: Conversion, path: PathLike) -> None:
    path, choice, feed = Path(path), conversion.choice, conversion.feed

    def relative(file: Path | None) -> str | None:
        return None if file is None else _relative(file, path.parent)

    inputs = {name: None if shape is None else list(shape) for name, shape in conversion.inputs.items()}
    is_unchanged = conversion.source.stamps() == conversion.stamps_at_opening  # else the steps are of another model
    red, green, blue = feed.image.mean
    with staged(path, conversion.source.all_files) as draft:
        project = Project(
            format=FORMAT,
            source=Model(
                path=_relative(choice.path, path.parent),
                sha256=_fingerprint(conversion.source) if is_unchanged else "",
                weights=relative(choice.weights),
                signature=choice.signature,
                inputs=inputs,
                outputs=list(conversion.outputs),
            ),
            target=conversion.target.name,
            fp16=conversion.fp16,
            tolerance=conversion.tolerance,
            feed=Inputs(
                file=relative(feed.file),
                seed=feed.seed,
                shapes={name: list(shape) for name, shape in feed.shapes.items()},
                image_mean=(red, green, blue),
                image_scale=feed.image.scale,
                image_is_bgr=feed.image.is_bgr,
            ),
            steps=[
                Choices(
                    name=step.name,
                    nodes=step.node_count,
                    declined=sorted(step.declined),
                    skipped=step.skipped,
                    settings=step.action.settings if step.action else None,
                )
                for step in conversion.steps[1:]
            ],
            planned=[each.name for each in conversion.planned],
            disabled=sorted(conversion.disabled),
        )
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(project), indent=1) + b"\n")


def open_project(
    path: PathLike,
    *,
    source: PathLike | None = None,
    weights: PathLike | None = None,
    feed: PathLike | None = None,
    progress: Progress | None = None,
) -> Conversion:
    """`source`, `weights` and `feed` replace the saved files. A model that is named so is used even if it changed."""
    path, progress = Path(path), progress or Progress()
    project, remarks = _read(path), list[str]()
    saved, inputs, is_chosen = project.source, project.feed, source is not None or weights is not None
    model = path.parent / saved.path if source is None else Path(source)
    if source is None and not model.exists():
        raise SourceNeeded(f"Cannot open {path}: its model is no longer at {model}.")
    if weights is None and saved.weights is not None:
        weights = path.parent / saved.weights
        weights = weights if weights.exists() else model.parent / weights.name
    if feed is None and inputs.file is not None and not (feed := path.parent / inputs.file).exists():
        remarks.append(f"The project's inputs {feed} are missing, so random ones are used")
        feed = None
    image = ImageSettings(inputs.image_mean, inputs.image_scale, inputs.image_is_bgr)
    conversion = Conversion(
        model,
        inputs=saved.inputs,
        outputs=saved.outputs,
        signature=saved.signature,
        weights=weights,
        feed=Feed(None if feed is None else Path(feed), inputs.seed, inputs.shapes, image),
        target=project.target,
        fp16=project.fp16,
        progress=progress,
    )
    if _fingerprint(conversion.source) != saved.sha256:
        if not is_chosen:
            raise SourceNeeded(f"Cannot open {path}: {model} has changed since the project was saved.")
        remarks.append(f"{model.name} is not the model that the project was saved with")
    conversion.tolerance = project.tolerance
    conversion.read_files.append(path)
    conversion.learn_shapes(progress)
    try:
        remarks += _replay(conversion, project.steps, progress)[:1]
        known = {each.name: each for each in conversion.recipe.passes}
        remarks += [f"The planned pass {name} is not installed" for name in project.planned if name not in known]
        conversion.plan([known[name] for name in project.planned if name in known], project.disabled)
    except InspectorError as error:
        raise InspectorError(f"Cannot replay {path}: {error}") from error
    conversion.source = replace(conversion.source, remarks=(*conversion.source.remarks, *remarks))
    return conversion


def _read(path: Path) -> Project:
    try:
        if why := why_no_model(path):
            raise InspectorError(f"Cannot open {path}: the file {why}")
        text = path.read_text("utf-8-sig")
        if (number := msgspec.json.decode(text, type=Header).format) != FORMAT:
            raise InspectorError(f"Cannot open {path}: it has format {number}, and this version reads format {FORMAT}.")
        return msgspec.json.decode(text, type=Project)
    except OSError as error:
        raise InspectorError(f"Cannot open {path}: {error.strerror or error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InspectorError(f"Cannot open {path}: it is not a project in UTF-8 JSON. {error}.") from error


def _replay(conversion: Conversion, steps: Sequence[Choices], progress: Progress) -> list[str]:
    """Returns where it went otherwise than when it was saved."""
    differences = []
    for saved in steps:
        if saved.settings is not None:
            step = conversion.edit(saved.name, saved.settings, progress=progress)
        else:
            action = conversion.recipe.named(saved.name)
            made = redone_step(conversion.current, action, saved.skipped, saved.declined, progress)
            step = conversion.accept(made, progress=progress)
        if (step.node_count, step.declined) != (saved.nodes, set(saved.declined)):
            differences.append(f"From {step.label} on, the replay differs from the project as it was saved")
    return differences


def _relative(file: Path, folder: Path) -> str:
    file, folder = file.absolute(), folder.resolve()
    file = file.parent.resolve() / file.name
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def _fingerprint(source: Source) -> str:
    """Of the contents alone, so that the files may be renamed."""
    digests = []
    for file in dict.fromkeys(file.resolve() for file in source.all_files if file.is_file()):
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()

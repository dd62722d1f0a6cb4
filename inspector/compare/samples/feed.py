"""What the user asks the models to be run on, and the samples that come of it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.compare.samples import sizes
from inspector.compare.samples.files import Reading, files_at, read_sample, sample_name
from inspector.compare.samples.images import is_image
from inspector.compare.samples.preprocessing import ImageSettings
from inspector.compare.samples.sizes import FixedSizes, Shapes, shapes_at
from inspector.compare.samples.values import Values, random_arrays, varied, with_padding
from inspector.errors import InspectorError
from inspector.files import PathLike, Stamps, stamps_of
from inspector.graph.nodes import is_float, shape_text

_MOST_ASSUMPTIONS = 8


@dataclass(frozen=True)
class Sample:
    """One value for each input of the source."""

    name: str
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Of random data, or of an image."""
    file: Path | None = None
    image: ImageSettings = field(default_factory=ImageSettings)
    seed: tuple[int, ...] = (0,)
    values: Values = Values.SIGNED
    is_padded: bool = False
    is_spare: bool = False
    """It is less plausible, and is tried only if the others leave a doubt. With a `file`, it is a variation of that."""
    stamp: tuple[object, ...] = ()
    """Of its file. Once that is written again, it is another sample."""
    others: tuple["Sample", ...] = field(default=(), compare=False)
    """To try in turn if the source cannot run this one."""

    def read(self, graph: ir.Graph) -> Reading:
        if self.file is None:
            return Reading(random_arrays(graph, dict(self.shapes), self.seed, self.values, self.is_padded))
        reading = read_sample(self.file, graph, dict(self.shapes), self.image)
        if not self.is_spare:
            return reading
        return Reading(
            with_padding(graph, reading.arrays) if self.is_padded else varied(graph, reading.arrays, self.values)
        )

    def arrays(self, graph: ir.Graph) -> dict[str, np.ndarray]:
        return self.read(graph).arrays


def _stamps(sample: Path) -> Stamps:
    return stamps_of(sample.iterdir() if sample.is_dir() else [sample])


def assumptions_in_words(assumed: Mapping[str, Sequence[str]]) -> list[str]:
    """A report's notes, from what was assumed of each sample by its name. A folder's files mostly share them."""
    samples: dict[str, list[str]] = {}
    for name, texts in assumed.items():
        for text in texts:
            samples.setdefault(text, []).append(name)
    notes = [
        f"In {first}{f' and {len(others):,} more' if others else ''}, {text}"
        for text, (first, *others) in samples.items()
    ]
    more = len(notes) - _MOST_ASSUMPTIONS
    return notes[:_MOST_ASSUMPTIONS] + [f"There are {more:,} more such notes, which a check of one sample gives"] * (
        more > 0
    )


@dataclass(frozen=True)
class Feed:
    """The user's choice of inputs."""

    paths: tuple[Path, ...] = ()
    """Files, each of which is a sample, and folders of them. With none, the samples are random."""
    seed: int = 0
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The shapes to give images and the first random sample, where the model leaves them open."""
    image: ImageSettings = field(default_factory=ImageSettings)

    @classmethod
    def of(cls, feed: "Feed | PathLike | Iterable[PathLike] | None") -> "Feed":
        if isinstance(feed, Feed):
            return feed
        return cls((Path(feed),) if isinstance(feed, str | os.PathLike) else tuple(map(Path, feed or ())))

    def with_image(self, image: ImageSettings | None) -> "Feed":
        """With settings that the user has just given, if any."""
        if image is None:
            return self
        image.check_units()
        if all(path.exists() for path in self.paths) and not any(map(is_image, self.files)):
            raise InspectorError("A mean, a std and a colour order are for images, and no image is fed.")
        return replace(self, image=image)

    def __str__(self) -> str:
        if len(self.paths) > 2:
            return f"{self.paths[0].name} and {len(self.paths) - 1} more"
        return " and ".join(path.name for path in self.paths) or f"random input (seed {self.seed})"

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(file for path in self.paths for file in files_at(path)))

    def input_shapes(self, graph: ir.Graph) -> Shapes:
        """Those of the first sample."""
        first = self.samples(graph)[0]
        return {name: array.shape for name, array in first.arrays(graph).items()} if first.file else dict(first.shapes)

    def stamps(self) -> Stamps:
        try:
            return {path: stamp for file in self.files for path, stamp in _stamps(file).items()}
        except (InspectorError, OSError):  # such as a folder that has been emptied
            return {}

    def samples(self, graph: ir.Graph, fixed: FixedSizes | None = None) -> list[Sample]:
        """`fixed` has the sizes that the model under check has fixed and `graph` leaves open."""
        chosen = {name: tuple(shape) for name, shape in self.shapes.items()}
        if not self.paths:
            return list(self._random_samples(graph, fixed or {}, chosen))
        shapes = {name: shape for name, shape in shapes_at(graph, fixed=fixed).items() if name in (fixed or {})}
        files = self.files
        is_ambiguous = len(set(map(sample_name, files))) < len(files)
        given = [
            Sample(str(file) if is_ambiguous else sample_name(file), tuple((shapes | chosen).items()), file, self.image)
            for file in files
        ]
        given = [replace(each, stamp=tuple(_stamps(each.file).values())) for each in given if each.file]
        variations = ((f"{given[0].name}, varied ({values.value})", values) for values in Values)
        padded = replace(given[0], name=f"{given[0].name}, with its mask padded", is_padded=True, is_spare=True)
        return [
            *given,
            padded,
            *(replace(given[0], name=name, values=each, is_spare=True) for name, each in variations),
        ]

    def _random_samples(self, graph: ir.Graph, fixed: FixedSizes, chosen: Shapes) -> Iterator[Sample]:
        def at(*choices: sizes.Sizes) -> list[Shapes]:
            return [chosen | shapes_at(graph, each, fixed) for each in choices]

        def sample(number: int, choices: list[Shapes], values: Values, is_padded: bool = False) -> Sample:
            def with_shapes(shapes: Shapes) -> Sample:
                floats = [values.value] if any(map(is_float, graph.inputs)) else ["padded"] * is_padded
                traits = [*dict.fromkeys(map(shape_text, shapes.values()))][:2] + floats
                seed = (self.seed, number) if number > 1 else (self.seed,)
                name = f"random {number} ({', '.join(traits)})"
                return Sample(name, tuple(shapes.items()), None, self.image, seed, values, is_padded, number > 3)

            first, *others = dict.fromkeys(map(with_shapes, choices))
            return replace(first, others=tuple(others))

        kept = {
            name: [a or b for a, b in zip(fixed[name], shape, strict=False)]
            for name, shape in chosen.items()
            if name in fixed
        }
        firsts = at(sizes.USUAL, sizes.SHORT, sizes.ALIKE, sizes.SMALL)
        if chosen:
            firsts = [chosen | shapes_at(graph, fixed={**fixed, **chosen, **kept})]
        yield sample(1, firsts, Values.SIGNED)
        if not graph.inputs:
            return
        others = at(sizes.OTHER, sizes.OTHER_ALIKE, sizes.OTHER._replace(batch=1), sizes.USUAL._replace(batch=3))
        yield sample(2, others + firsts, Values.UNSIGNED, is_padded=True)
        if (odd := at(sizes.ODD, sizes.ODD._replace(batch=1)))[1] not in firsts[:1]:
            yield sample(3, odd, Values.SIGNED, is_padded=True)
        if any(map(is_float, graph.inputs)):
            for number, values in enumerate((Values.NEGATIVE, Values.LARGE, Values.SMALL), 4):
                yield sample(number, firsts, values)

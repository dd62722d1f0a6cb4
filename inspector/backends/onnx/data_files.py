"""Where a model's external data may lie: beside the model's link, or beside the file that the link points to."""

from pathlib import Path

import onnx_ir as ir

from inspector.errors import InspectorError


class _Located(ir.ExternalTensor):
    """A tensor in a file that is already found. With no `base_dir`, `onnx_ir` leaves the judging of links to us."""

    def __init__(self, tensor: ir.ExternalTensor, file: Path) -> None:
        notes = {"name": tensor.name, "doc_string": tensor.doc_string, "metadata_props": tensor.metadata_props}
        super().__init__(tensor.location, tensor.offset, tensor.length, tensor.dtype, shape=tensor.shape, **notes)  # type: ignore[arg-type]
        self._file = str(file)

    @property
    def path(self) -> str:
        return self._file


class DataFiles:
    """The files that one model's weights lie in. They are not read."""

    def __init__(self, model: Path) -> None:
        self._folders = model.parent.resolve(), model.resolve().parent
        self.named: list[Path] = []
        """As the user knows them, which may be links."""
        self.real: dict[str, Path] = {}
        """By the location that the model gives."""

    def located(self, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        if not isinstance(tensor, ir.ExternalTensor):
            return tensor
        location = str(tensor.location)
        if location not in self.real:
            self.named.append(self._find(location))
            self.real[location] = self.named[-1].resolve()
        if self.real[location].stat().st_size < (tensor.offset or 0) + tensor.nbytes:
            raise InspectorError(f"its weights file {location} is cut short.")
        return _Located(tensor, self.real[location])

    def _find(self, location: str) -> Path:
        for file in (folder / location for folder in self._folders):
            if "\0" in location or not any(map(file.resolve().is_relative_to, self._folders)):
                raise InspectorError(f"its weights file {location} is outside the model's folder.")
            if file.is_file():
                return file
        raise InspectorError(f"its weights file {location} is missing.")

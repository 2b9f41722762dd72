import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from ._compiler import compile_cached
from ._errors import CompileError
from ._package_files import PackageFiles

#: No external data has this name.
_MODEL = ""


class ModelFiles:
    """An ONNX model, for a session that may have to compile it again. It pickles by value."""

    def __init__(self, model: str | os.PathLike[str] | bytes) -> None:
        self.path = None if isinstance(model, bytes) else Path(model).absolute()
        #: Of a model that has no path: its own, and those of its external data.
        self._contents = {_MODEL: model} if isinstance(model, bytes) else {}
        #: Of one that has: its files, and how they looked.
        self._stamps: dict[str, tuple[Path, object]] = {}
        if self.path:
            self._stamps[_MODEL] = self.path, _stamp_of(self.path)

    @property
    def contents(self) -> bytes | None:
        return self._contents.get(_MODEL)

    def compile(self, flags: Sequence[str]) -> PackageFiles:
        with self._located() as model:
            package = compile_cached(model, flags)
        for name in package.manifest["metadata"]["data_files"] if self.path else ():
            if file := self._data_file(name):
                self._stamps[name] = file, _stamp_of(file)
        return package

    def __getstate__(self) -> dict[str, object]:
        contents = self._contents
        if self.path and self._is_unchanged():
            contents = {name: file.read_bytes() for name, (file, _) in self._stamps.items()}
        return {"path": None, "_contents": contents, "_stamps": {}}

    def _is_unchanged(self) -> bool:
        return all(_stamp_of(file) == stamp for file, stamp in self._stamps.values())

    def _data_file(self, name: str) -> Path | None:
        """The compiler checks only the names that it needs, and the others could lead anywhere."""
        assert self.path
        file = self.path.parent / name
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts or not os.path.isfile(file):
            return None
        folders = self.path.parent.resolve(), self.path.resolve().parent
        return file if any(map(file.resolve().is_relative_to, folders)) else None

    @contextlib.contextmanager
    def _located(self) -> Iterator[Path | bytes]:
        if not (self._is_unchanged() if self.path else self._contents):
            raise CompileError(
                "the model must be compiled again, and its file has changed or gone since it was loaded"
            )
        if self.path or len(self._contents) == 1:
            yield self.path or self._contents[_MODEL]
            return
        with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            model = Path(folder, Path(folder).name)
            for name, contents in self._contents.items():
                file = model if name == _MODEL else Path(folder, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(contents)
            yield model


def _stamp_of(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns

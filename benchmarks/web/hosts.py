"""Node and a page of headless Chromium, as places to call JavaScript from Python."""

import base64
import itertools
import json
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import ROOT

CALLS = Path(__file__).with_name("calls.mjs")
CHROMIUM = shutil.which("chromium")
#: WebGPU on the processor, and no name that resolves to another machine.
CHROMIUM_FLAGS = [
    "--enable-unsafe-webgpu",
    "--enable-unsafe-swiftshader",
    "--use-webgpu-adapter=swiftshader",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class ScriptError(Exception):
    pass


class Host(Protocol):
    def url(self, file: Path) -> str: ...
    def call(self, module: Path, name: str, argument: Any) -> Any: ...


def _result(answer: dict[str, Any]) -> Any:
    if "error" in answer:
        raise ScriptError(answer["error"])
    return answer.get("result")


class Node:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def url(self, file: Path) -> str:
        return file.as_uri()

    def call(self, module: Path, name: str, argument: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        request = {"module": self.url(module), "name": name, "argument": argument}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return _result(json.loads(self._process.stdout.readline()))


@contextmanager
def node(command: Sequence[str] = ("node",)) -> Iterator[Node]:
    script = Path(__file__).with_name("node_host.mjs")
    with subprocess.Popen(
        [*command, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Node(process)


class _Files(SimpleHTTPRequestHandler):
    """Below /isolated/ the same files come with the headers that give a page threads."""

    def translate_path(self, path: str) -> str:
        return super().translate_path(path.removeprefix("/isolated"))

    def end_headers(self) -> None:
        if self.path.startswith("/isolated/"):
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Page:
    def __init__(self, page: Any, origin: str, folders: Sequence[Path]) -> None:
        self.page = page
        self.origin = origin
        self.folders = folders

    def url(self, file: Path) -> str:
        number, folder = next((k, each) for k, each in enumerate(self.folders) if file.is_relative_to(each))
        return f"{self.origin}/{number}/{file.relative_to(folder)}"

    def call(self, module: Path, name: str, argument: Any) -> Any:
        script = """([module, name, argument]) => import(module).then((all) => all[name](argument)).then(
            (result) => ({result}), (error) => ({error: `${error.code ?? error.stack}: ${error.message}`}))"""
        return _result(self.page.evaluate(script, [self.url(module), name, argument]))


@contextmanager
def chromium(folder: Path, is_isolated: bool = True) -> Iterator[Page]:
    """The page can fetch the checkout's files and those in `folder`, from a server on loopback."""
    from playwright.sync_api import sync_playwright

    with TemporaryDirectory(prefix="ingot-") as served, sync_playwright() as playwright:
        folders = [folder, ROOT]
        for number, each in enumerate(folders):
            Path(served, str(number)).symlink_to(each)
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=served)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
            try:
                page = browser.new_page()
                origin = f"http://127.0.0.1:{server.server_port}" + "/isolated" * is_isolated
                page.goto(f"{origin}/")
                yield Page(page, origin, folders)
            finally:
                browser.close()
                server.shutdown()


class WebSession:
    """A package's session in a host."""

    _numbers = itertools.count()

    def __init__(self, host: Host, package: Path, threads: int = 1) -> None:
        self._host = host
        self._number = next(self._numbers)
        self.facts = self._call("open", entry=host.url(package / "index.mjs"), threads=threads)

    def __enter__(self) -> "WebSession":
        return self

    def __exit__(self, *_: object) -> None:
        self._call("close")

    def run(
        self, feed: Mapping[str, NDArray[Any]], dtypes: Sequence[Any] | None = None
    ) -> list[NDArray[Any]]:
        """`dtypes` are those of the outputs, where NumPy may not know them by name."""
        inputs = {
            name: {"bytes": base64.b64encode(array.tobytes()).decode(), "dims": array.shape}
            for name, array in feed.items()
        }
        outputs = self._call("run", inputs=json.loads(json.dumps(inputs)))
        return [
            np.frombuffer(base64.b64decode(output["bytes"]), dtype).reshape(output["dims"])
            for output, dtype in zip(outputs, dtypes or [each["type"] for each in outputs], strict=True)
        ]

    def repeat(self, calls: int) -> list[float]:
        """The seconds of more calls on the latest inputs."""
        return list(self._call("repeat", calls=calls))

    def _call(self, name: str, **argument: Any) -> Any:
        return self._host.call(CALLS, name, {"number": self._number, **argument})

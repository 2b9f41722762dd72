"""Compiles the page's two models for WebAssembly and for WebGPU, and serves it on this machine."""

import argparse
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ingot

HERE = Path(__file__).parent
MINILM = "Xenova/all-MiniLM-L6-v2"


def compile_packages(page: Path, encoder: Path, vocabulary: Path) -> None:
    for target in "wasm", "webgpu":
        ingot.compile(HERE.parent / "digits/digits.onnx", page / f"packages/digits-{target}", target=target)
        # Sixteen bits halve the download.
        ingot.compile(encoder, page / f"packages/minilm-{target}", target=target, flags=["--weights=f16"])
    shutil.copyfile(vocabulary, page / "packages/vocab.txt")


class IsolatingHandler(SimpleHTTPRequestHandler):
    """These headers let a page share memory with its workers. Without them it has one thread."""

    def end_headers(self) -> None:
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()


def main() -> None:
    from huggingface_hub import hf_hub_download

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    port = parser.parse_args().port
    compile_packages(
        HERE, *(Path(hf_hub_download(MINILM, file)) for file in ("onnx/model.onnx", "vocab.txt"))
    )
    with ThreadingHTTPServer(("127.0.0.1", port), partial(IsolatingHandler, directory=str(HERE))) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()

"""The manuals' examples work. A block that names a file is saved; shell and Python blocks are run."""

import os
import re
import shutil
import sys

import pytest

from tests.support.command import DIGITS, INGOT, ROOT, SYSTEM_FIRST, execute

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"sh": ["bash", "-c"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize("page", ["cli", "embedding", "gpu", "plans", "precision", "python"])
def test_examples(page, tmp_path):
    shutil.copy(DIGITS, tmp_path)
    environment = {"PATH": f"{INGOT.parent}{os.pathsep}{SYSTEM_FIRST}", "PYTHONPATH": ROOT / "build/python"}
    environment |= {name: os.environ.get(name, "") for name in ("LD_LIBRARY_PATH", "OCL_ICD_VENDORS")}
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert any(language in INTERPRETERS for language, _, _ in blocks)
    for language, file, code in blocks:
        if file:
            (tmp_path / file).write_text(code)
        elif language in INTERPRETERS:
            for script in code.splitlines() if language == "sh" else [code]:
                execute(*INTERPRETERS[language], script, cwd=tmp_path, env=environment)

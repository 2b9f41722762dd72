"""The manuals' examples work. A block that names a file is saved; shell and Python blocks are run."""

import os
import re
import shutil
import sys

import pytest

from tests.support.command import DIGITS, INGOT, ROOT, SYSTEM_FIRST, execute

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CHOICE = re.compile(r'\b(?:choose|chooseWhether|narrow|settle)\(\s*"([^"]+)"')
INTERPRETERS = {"sh": ["bash", "-c"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize(
    "page", ["cli", "embedding", "gpu", "onnxruntime", "options", "plans", "precision", "python"]
)
def test_examples(page, tmp_path):
    shutil.copy(DIGITS, tmp_path)
    environment = {"PATH": f"{INGOT.parent}{os.pathsep}{SYSTEM_FIRST}", "PYTHONPATH": ROOT / "build/python"}
    environment |= {
        name: os.environ.get(name, "") for name in ("LD_LIBRARY_PATH", "OCL_ICD_VENDORS", "VK_DRIVER_FILES")
    }
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert any(language in INTERPRETERS for language, _, _ in blocks)
    for language, file, code in blocks:
        if file:
            (tmp_path / file).write_text(code)
        elif language in INTERPRETERS:
            for script in code.splitlines() if language == "sh" else [code]:
                execute(*INTERPRETERS[language], script, cwd=tmp_path, env=environment)


def test_every_generator_option_is_documented():
    sections = {
        ("CPU and C", "Products"): r"cpu/(contraction|winograd|block_product|split_product)",
        ("CPU and C", "Products by codes"): r"cpu/code_product",
        ("CPU and C", "Attention"): r"cpu/attention",
        ("CPU and C", "Loops"): r"cpu/loops",
        ("CPU and C", "Scans"): r"cpu/column_scan",
        ("CPU and C", "Chains"): r"chain",
        ("GPUs", "Products"): r"gpu/(contraction|tile_plan)",
        ("GPUs", "Products of one row"): r"gpu/one_row",
        ("GPUs", "Products of 4-bit weights"): r"gpu/four_bit_product",
        ("GPUs", "Attention"): r"gpu/(attention|one_query)",
        ("GPUs", "Loops"): r"gpu/loops",
        ("GPUs", "Scans"): r"gpu/scan",
    }
    offered = set()
    for source in [*(ROOT / "codegen").rglob("*.cpp"), *(ROOT / "tools/driver").rglob("*.cpp")]:
        path = str(source.relative_to(ROOT))
        section = next((name for name, pattern in sections.items() if re.search(pattern, path)), (path,))
        code = source.read_text().replace("kPanelOption", '"panel"').replace("kSplitOption", '"split"')
        offered |= {(*section, option) for option in CHOICE.findall(code)}

    documented = set()
    for part in (ROOT / "docs/options.md").read_text().split("\n## ")[1:]:
        for table in part.split("\n### ")[1:]:
            section = (part.splitlines()[0], table.splitlines()[0])
            documented |= {
                (*section, option) for option in re.findall(r"^\| `([^`]+)` \|", table, re.MULTILINE)
            }
    assert offered
    assert offered == documented

"""Writes plan files."""

import json


def write_plan(folder, **fields):
    file = folder / "plan.json"
    file.write_text(json.dumps({"format": "ingot-plan", "format_version": 1} | fields, indent=2))
    return file


def plan_with(folder, source, *entries, language="c"):
    """Flags for a plan whose entries all take the function `f` of one source."""
    (folder / f"mine.{language}").write_text(source)
    replacements = [{"source": f"mine.{language}", "function": "f"} | entry for entry in entries]
    return "--plan", write_plan(folder, replacements=replacements)


def in_c(statement, before=""):
    """A kernel that runs the statement for each task k, with the first three buffers as a, b and c."""
    return f"""#include <math.h>
#include <stdint.h>
{before}
int32_t f(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last, void* scratch) {{
  float *a = buffers[0], *b = buffers[1];
#define c ((float*)buffers[2])
  for (int64_t k = first; k < last; ++k) {{ {statement} }}
  return 0;
}}
"""

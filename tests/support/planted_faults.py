"""Makes Ingot compute an operator wrongly, through a plan that supplies it."""

import json

KERNEL = """#include <math.h>
#include <stdint.h>

int32_t wrong(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last, void* scratch) {
  for (int64_t k = first; k < last; ++k) {
    const float x = ((const float*)buffers[0])[k];
    ((float*)buffers[1])[k] = %s;
  }
  return 0;
}
"""


def planted(folder, operator, rank, expression):
    """The flags under which an operator of one float tensor gives that expression of x, in C."""
    sizes = "abcd"[:rank]
    entry = {
        "operator": operator,
        "source": "wrong.c",
        "function": "wrong",
        "buffers": [f"{name}: float32[{', '.join(sizes)}]" for name in ("in0", "out0")],
        "tasks": " * ".join(sizes),
    }
    (folder / "wrong.c").write_text(KERNEL % expression)
    (folder / "plan.json").write_text(
        json.dumps({"format": "ingot-plan", "format_version": 2, "replacements": [entry]})
    )
    return "--plan", folder / "plan.json"

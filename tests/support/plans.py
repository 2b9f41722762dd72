"""Writes plan files."""

import json


def write_plan(folder, **fields):
    file = folder / "plan.json"
    file.write_text(json.dumps({"format": "ingot-plan", "format_version": 1} | fields, indent=2))
    return file

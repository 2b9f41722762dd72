"""Recipes that fetch or export the ONNX models Ingot is tested and measured on."""

import sys

from tests.support.command import ROOT, execute


def test_the_plugin_serves_release_1_23(tmp_path):
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, "onnxruntime==1.23.*")
    script = f"""import sys; sys.path.insert(0, {str(tmp_path)!r}); import onnxruntime, pytest
assert onnxruntime.__version__.startswith("1.23")
sys.exit(pytest.main(["tests/e2e/test_provider.py"]))"""
    assert " passed" in execute(sys.executable, "-c", script, cwd=ROOT).stdout

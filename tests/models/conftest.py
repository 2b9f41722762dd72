import shutil

import pytest

from tests.support.models import Pair, recipe


@pytest.fixture
def load(tmp_path):
    """Compiles a recipe's model. The packages are large, so even a failed test removes them."""
    yield lambda name, *flags, **options: Pair(recipe(name, *flags), tmp_path / "packages" / name, **options)
    shutil.rmtree(tmp_path / "packages", ignore_errors=True)

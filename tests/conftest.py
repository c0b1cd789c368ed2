import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.build import FIXED_CLOCK, Build  # noqa: E402

os.environ.update(FIXED_CLOCK)  # for the Python API


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path.resolve())

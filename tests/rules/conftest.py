from functools import partial

import pytest

from tests.support.custom import OneRoute


@pytest.fixture
def one_route(tmp_path):
    return partial(OneRoute, tmp_path)

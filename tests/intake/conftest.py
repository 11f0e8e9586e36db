import pytest


@pytest.fixture
def database_kind():
    """What is refused never reaches a database."""
    return "sqlite"

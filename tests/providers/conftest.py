from tests.support.certificates import authority  # noqa: F401

import pytest

from tests.admin.visitor import TOKEN, Visitor


@pytest.fixture
def visit(make_bridge):
    """Starts a bridge, and returns someone who is signed in to it."""

    def start(**options):
        visitor = Visitor(make_bridge(env={"ADMIN_TOKEN": TOKEN}, **options))
        assert visitor.sign_in().status_code == 303
        return visitor

    return start


@pytest.fixture
def agent(visit):
    return visit()


@pytest.fixture
def bridge(agent):
    return agent.bridge

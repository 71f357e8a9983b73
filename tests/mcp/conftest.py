import pytest
from support.proxy import POLICY, ShopServer


@pytest.fixture
def shop(night):
    night.adopt(POLICY)
    return ShopServer(night.top)

import pytest

from experiments.coin_flip.data import OUR_DEALS, Deal
from pytest_forklab import read_table

from .support import case_of


@pytest.fixture(scope="session")
def our_deals():
    return read_table(OUR_DEALS, Deal)


@pytest.fixture(scope="session")
def our_case(our_deals):
    return case_of(our_deals)

import sys

import pytest

from experiments.coin_flip.data import OUR_DEALS, Deal
from pytest_forklab import read_table

from .support import case_of, copy_alone


@pytest.fixture(scope="session")
def our_deals():
    return read_table(OUR_DEALS, Deal)


@pytest.fixture(scope="session")
def our_case(our_deals):
    return case_of(our_deals)


@pytest.fixture
def alone(pytester):
    copy_alone(pytester.path)
    # The copy must be imported afresh. pytester puts these modules back afterwards.
    for name in [name for name in sys.modules if name.partition(".")[0] == "experiments"]:
        del sys.modules[name]
    return pytester

import pytest
from scipy.stats import chi2

from minefire.core.rates import poisson_upper_bound


@pytest.mark.parametrize("events", [0, 1, 2, 7, 100, 2500])
def test_the_bound_is_scipys(events):
    assert poisson_upper_bound(events) == pytest.approx(chi2.ppf(0.95, 2 * events + 2) / 2, abs=2e-4)

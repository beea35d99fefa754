import pytest

from fmacontract.support.parallel.background import mapped_ahead


def test_results_come_in_order_and_an_error_in_its_turn():
    results = mapped_ahead(lambda number: 6 // number, [1, 2, 0, 3])
    assert [next(results), next(results)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)

from decimal import Decimal

import pytest
import shop

from oncue.app import ArgumentError


@pytest.fixture
def sent(monkeypatch):
    receipts = []
    monkeypatch.setattr(shop, "send_receipt", lambda *arguments: receipts.append(arguments))
    return receipts


def test_a_task_is_still_a_function(sent):
    shop.receipt(7, Decimal("19.90"))
    assert sent == [(7, Decimal("19.90"))]


def test_an_order_sends_a_receipt(sent):
    with shop.jobs.inline():
        answer = shop.web.test_client().post("/customers/7/orders", data={"total": "19.90"})
    assert (answer.status_code, sent) == (202, [(7, Decimal("19.90"))])


def test_a_wrong_argument_is_refused_by_name():
    with pytest.raises(ArgumentError, match="customer_id"):
        shop.receipt.enqueue("seven", Decimal(1))

"""The same application on Celery, for comparison.

Celery's `rate_limit` holds for each worker apart and it has no limit for each customer, so both are built on Redis.
"""

import time
from decimal import Decimal
from smtplib import SMTPRecipientsRefused

from celery import Celery
from flask import Flask, request
from mail import send_receipt
from redis import Redis

web = Flask(__name__)
jobs = Celery(broker="redis://localhost")
redis = Redis()


@jobs.task(bind=True, acks_late=True, max_retries=None)
def receipt(self, customer_id: int, total: Decimal, failures: int = 0) -> None:
    lock = redis.lock(f"customer:{customer_id}", timeout=600)
    if not lock.acquire(blocking=False):
        raise self.retry(countdown=1)
    try:
        second = f"mail:{int(time.time())}"
        if redis.pipeline().incr(second).expire(second, 2).execute()[0] > 10:
            raise self.retry(countdown=1)
        try:
            send_receipt(customer_id, total)
        except Exception as error:
            if isinstance(error, SMTPRecipientsRefused) or failures == 5:
                raise
            raise self.retry(kwargs={"failures": failures + 1}, countdown=10 * 2**failures) from error
    finally:
        lock.release()


@web.post("/customers/<int:customer_id>/orders")
def order(customer_id: int) -> tuple[dict[str, str], int]:
    return {"run": receipt.delay(customer_id, Decimal(request.form["total"])).id}, 202

"""A web application that mails receipts in the background: at most 10 a second, and one at a time for each customer.

python -m aiosmtpd -n -l localhost:8025     # prints the mail that it gets
oncue up --app shop
flask --app shop run                        # or: gunicorn shop:web
curl -X POST localhost:5000/customers/7/orders -d total=19.90

pytest                                      # needs none of those
mypy shop.py
"""

from decimal import Decimal
from smtplib import SMTPRecipientsRefused

from flask import Flask, request
from mail import send_receipt

from oncue.app import App

web = Flask(__name__)
jobs = App(limits={"mail": {"rate": "10/s"}})


@jobs.task(uses="mail", overlap_by="customer_id", retries=5, no_retry=SMTPRecipientsRefused)
def receipt(customer_id: int, total: Decimal) -> None:
    send_receipt(customer_id, total)


@web.post("/customers/<int:customer_id>/orders")
def order(customer_id: int) -> tuple[dict[str, int], int]:
    return {"run": receipt.enqueue(customer_id, Decimal(request.form["total"])).id}, 202

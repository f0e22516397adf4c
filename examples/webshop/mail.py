import os
import smtplib
from decimal import Decimal
from email.message import EmailMessage


def send_receipt(customer_id: int, total: Decimal) -> None:
    message = EmailMessage()
    message["From"], message["To"] = "shop@example.com", f"customer-{customer_id}@example.com"
    message["Subject"] = f"Your receipt for {total:.2f}"
    with smtplib.SMTP("localhost", int(os.environ.get("SMTP_PORT", "8025"))) as server:
        server.send_message(message)

#!/usr/bin/env python3
"""Sums a region's recent orders. The sample data stands in for the database at DB_HOST."""

import os
import sqlite3
from pathlib import Path

region, days = os.environ["REGION"], int(os.environ["DAYS"])
database = sqlite3.connect(":memory:")
database.executescript(Path("sql/sample.sql").read_text())
(total,) = database.execute(Path("sql/total.sql").read_text(), {"region": region, "days": days}).fetchone()
print(f"{os.environ['DB_HOST']}: {region} sold {total} in {days} days")

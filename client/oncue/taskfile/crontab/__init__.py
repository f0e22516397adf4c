"""Turns a crontab into definitions that do what cron did."""

from oncue.taskfile.crontab.dialects import DIALECTS
from oncue.taskfile.crontab.table import Conversion, convert

__all__ = ["DIALECTS", "Conversion", "convert"]

"""Calls on chains, and the retries and approvals that move them on."""

"""What differs between SQLite and PostgreSQL: connecting, writing a transaction, and who may write."""

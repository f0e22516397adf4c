"""Commands for access, backups and shell setup."""

"""Users, tokens, secrets, the audit trail, and the server as a whole."""

"""The key file, the certificate authority and TLS."""

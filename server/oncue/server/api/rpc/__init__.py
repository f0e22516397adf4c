"""Binds the operations to gRPC. The rules are theirs."""

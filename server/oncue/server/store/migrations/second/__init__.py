"""The steps of migration 0002, which bring the data of release 0.1.0 to the form of 0.2.0."""

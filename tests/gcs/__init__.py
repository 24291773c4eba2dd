"""Runs the mount tests on a real bucket, for `make check-gcs`."""

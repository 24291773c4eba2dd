"""Random operations on a mount and on a local directory, which must agree."""

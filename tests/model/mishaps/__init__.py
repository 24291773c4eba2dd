"""The model of what must survive when calls are allowed to fail."""

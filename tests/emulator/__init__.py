"""A strict Cloud Storage emulator; see README.md."""

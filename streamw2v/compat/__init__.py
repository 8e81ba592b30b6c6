"""The C toolkit's programs."""

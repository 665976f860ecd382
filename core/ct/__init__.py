"""Gallstones on abdominal CT."""

"""Triscope without its pages: everything from bytes to a saved case."""

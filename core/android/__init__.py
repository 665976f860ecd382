"""Phones: finding them, timing models on them, and checking that they give the same answers."""

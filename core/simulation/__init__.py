"""Simulated findings and cameras, for training."""

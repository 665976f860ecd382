"""Architectures, recipes and export: the only package that imports TensorFlow."""

"""Bringing in a .tflite file from elsewhere."""

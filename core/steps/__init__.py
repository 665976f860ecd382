"""Preprocessing and ROI: small pure steps that keep their picture and the way back to the source."""

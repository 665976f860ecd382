"""Patients, their cases and their original files."""

"""Diabetic retinopathy grades from colour fundus photographs."""

"""Measurements, and the records made from them."""

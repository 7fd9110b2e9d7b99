"""Forests whose trees train on chosen rows."""

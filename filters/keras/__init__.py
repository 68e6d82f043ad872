"""Filters as Keras operations and layers."""

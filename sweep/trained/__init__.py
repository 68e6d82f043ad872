"""Stored classifiers brought back to life: exported as models, or checked."""

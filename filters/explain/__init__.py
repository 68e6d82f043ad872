"""Formulas, drawings and shortest equivalent circuits."""

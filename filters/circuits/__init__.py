"""Circuits as values: gates, filter text, read-outs, OpenQASM and recorded functions."""

"""Errors of a run that are not the fault of its input."""


class RayFailed(RuntimeError):
    """Ray's own processes have ended or could not start. The finished work is stored."""

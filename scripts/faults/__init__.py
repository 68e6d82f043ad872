"""Injects faults into real sweeps, and checks that each still ends as an undisturbed one does."""

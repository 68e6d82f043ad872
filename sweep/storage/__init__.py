"""The results folder: its tables, checkpoints and formats."""

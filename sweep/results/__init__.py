"""The results folder: its tables, how they are written, and how they are read back."""

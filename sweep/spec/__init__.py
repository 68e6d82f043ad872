"""The values that describe a sweep, and their ids. It imports nothing else of `sweep`."""

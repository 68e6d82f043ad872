"""From options and stored results to the cohorts that are left to train. Nothing here writes."""

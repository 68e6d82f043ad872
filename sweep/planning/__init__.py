"""From options to settings, trials and cohorts. Nothing here reads or writes results."""

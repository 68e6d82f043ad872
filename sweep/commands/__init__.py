"""One module for each verb. The command line and the Python API both call these."""

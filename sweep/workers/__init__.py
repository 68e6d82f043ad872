"""Where jobs run: this process, a private Ray on this machine, or a cluster."""

"""Getting trials trained and stored, in this process, on Ray or through Slurm."""

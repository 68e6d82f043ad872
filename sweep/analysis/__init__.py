"""Statistics of stored results. It writes no sentences and draws nothing."""

"""Every sentence, table and plot about stored results."""

"""Chat models behind one layer of limits and retries."""

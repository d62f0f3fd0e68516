"""Facts hidden in a long text."""

"""Statistics, tables, figures and exports, all derived from stored trials."""

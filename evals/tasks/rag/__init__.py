"""Questions answered from documents or the web."""

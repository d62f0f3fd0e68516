"""Reports with citations, written from documents."""

"""Jobs that come before a run: downloads, drafts, and checks of a retriever or a scorer."""

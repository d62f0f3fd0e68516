"""Retrieval, web search and the steps built on them."""

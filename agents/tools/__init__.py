"""What agents work with: retrieval, web search and the steps built on them."""

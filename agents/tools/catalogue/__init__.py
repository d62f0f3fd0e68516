"""Many tools to choose among: bundled, described in a file, or from an MCP server."""

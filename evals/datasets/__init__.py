"""Tables, documents and questions, read from the files that people have."""

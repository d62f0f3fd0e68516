"""Reading and checking questions and documents."""

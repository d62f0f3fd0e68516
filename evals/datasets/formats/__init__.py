"""Tables and documents from files, as people save them."""

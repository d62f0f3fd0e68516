"""The checks that a CI run can fail, and the files that report on them."""

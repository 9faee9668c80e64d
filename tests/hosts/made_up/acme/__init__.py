"""A made-up client, to show that one folder is all that a host takes."""

"""`cl run`: any process under a lease."""

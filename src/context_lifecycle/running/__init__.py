"""`cl run`: any process under a lease. It lies above the adapters and below the commands."""

"""Opening, resuming, handing down, renewing, ending and pruning leases; their lineage."""

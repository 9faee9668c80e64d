"""Every path, and the documents that lie there: anchors, policy, trust and manifests."""

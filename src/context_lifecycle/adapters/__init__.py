"""One translator per runtime: payloads in, answers out."""

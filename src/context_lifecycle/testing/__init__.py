"""What a test runner's output or report says: for gates, watchers and observed commands alike."""

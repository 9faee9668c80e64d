"""`cl doctor`: every known way in which enforcement can be off without a word."""

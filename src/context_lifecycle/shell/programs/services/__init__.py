"""Commands that destroy data which no snapshot holds, or print a credential: a file to a family."""

"""All that is known of each agent client, one folder to a client, and what they share."""

"""From alert changes to messages, and from the outbox to receivers."""

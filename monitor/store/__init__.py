"""Our own database: counts, history, incidents and the outbox."""

"""Pure decisions: verdicts on floors, evidence beyond chance, and the life of an alert."""

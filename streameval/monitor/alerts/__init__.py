"""Rules, and the alerts that they fire and resolve."""

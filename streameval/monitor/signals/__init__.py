"""What predictions say before their labels come."""

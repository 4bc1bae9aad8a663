"""Tables, plots and the shareable page, all drawn from accumulated state."""

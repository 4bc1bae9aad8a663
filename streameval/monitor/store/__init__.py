"""What a monitor keeps, and how it is read and written."""

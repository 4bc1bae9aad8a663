"""The parts of the page. Each finds what it can say of the rows, and says nothing otherwise."""

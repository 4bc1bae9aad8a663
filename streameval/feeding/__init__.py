"""How rows reach states: the store, its buffers and the device stage."""

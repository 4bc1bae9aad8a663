"""Adapters for training loops: `torch`, `lightning` and `river`. Import the one that you use."""

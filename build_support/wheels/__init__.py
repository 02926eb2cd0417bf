"""Read, relabel and audit wheels."""

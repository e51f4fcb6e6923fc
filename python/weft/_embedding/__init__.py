"""Tables, and sparse push and pull."""

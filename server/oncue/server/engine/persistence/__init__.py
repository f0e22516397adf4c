"""From the state to the store's rows, and back."""

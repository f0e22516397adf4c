"""Where ready runs wait, and what holds them back."""

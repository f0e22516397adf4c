"""When to tell people: failures, recoveries and lateness."""

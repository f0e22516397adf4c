"""Commands that show and control tasks, queues and agents."""

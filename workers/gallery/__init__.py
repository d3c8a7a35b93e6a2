"""The resident gallery, who is admitted to it, and what is fitted to it."""

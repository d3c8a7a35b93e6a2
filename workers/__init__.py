"""Job submission, the job kinds, and the processes that run them."""

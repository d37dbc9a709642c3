"""Jobs of several processes: starting and watching them, and their messages, which MPI carries."""

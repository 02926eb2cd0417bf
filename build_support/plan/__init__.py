"""Settings and facts to steps. Nothing here starts a process or writes a file."""

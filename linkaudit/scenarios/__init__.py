"""The processes in which each file is really loaded. No other package builds a process."""

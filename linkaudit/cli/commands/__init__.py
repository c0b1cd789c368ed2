"""One module for each command. Each defines `COMMAND`: its function and its parameters."""

"""What goes wrong only under `dlopen`."""

"""An MPI against its users, its launcher and PMI."""

"""Communication between ranks: none in a single process, and otherwise MPI."""

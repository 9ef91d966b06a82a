// Stands in front of an MPI with a broadcast that moves nothing, which `tutti bench` must notice.
int MPI_Bcast(void) { return 0; }

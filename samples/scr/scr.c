/* Stands in for libscr. JOB_ID is the variable that SCR_RESOURCE_MANAGER compiles in. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int SCR_Init(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!getenv("SCR_JOB_ID") && !getenv(JOB_ID)) {
        fputs("SCR ABORT: Failed to record jobid\n", stderr);
        exit(1);
    }
    if (rank == 0 && !getenv("SCR_JOB_NAME"))
        fputs("SCR ERROR: Failed to read username or jobname from environment\n", stderr);
    return 0;
}

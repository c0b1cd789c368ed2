#include <mpi.h>

int SCR_Init(void);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    SCR_Init();
    return MPI_Finalize();
}

/* The links of the chain, from the job down to libslurm. Each is compiled by itself. */
#include <dlfcn.h>
#include <stdio.h>

void slurm_conf_init(void);
int PMI_Init(int *spawned);
int MPI_Init(int *argc, char ***argv);

#if defined JOB
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) || puts("started") < 0; }
#elif defined MPI
char ompi_mpi_comm_world[1024];
const char ompi_version_string[] = "1.6.5";
int MPI_Init(int *argc, char ***argv) {
    void *component = dlopen("$ORIGIN/openmpi/mca_ess_pmi.so", RTLD_NOW);
    return component ? ((int (*)(void))dlsym(component, "start"))() : 1;
}
#elif defined COMPONENT
int start(void) { int spawned; return PMI_Init(&spawned); }
#elif defined PMI
int PMI_Init(int *spawned) { slurm_conf_init(); return *spawned = 0; }
#elif defined SRUN
int main(void) { slurm_conf_init(); }
#endif

/* A small MPI program that goes wrong as told: solver FAULT RANK STEP ALL_RANKS_LOG. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void misbehave(const char *fault) {
    fclose(fopen(getenv("FAULT_MARK"), "w"));
    if (!strcmp(fault, "sigkill")) raise(SIGKILL);
    if (!strcmp(fault, "sigsegv")) raise(SIGSEGV);
    if (!strcmp(fault, "time_limit")) sleep(600);
    if (!strcmp(fault, "mpi_abort")) {
        fprintf(stderr, "ERROR: the mesh is degenerate\n");
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
}

int main(int argc, char **argv) {
    int rank, size, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d on %s, pid %d\n", rank, size, host, (int)getpid());
    for (int step = 1; step <= 40; step++) {
        double own = (1.0 + rank) / (step + 0.37), loss;
        usleep(20000);
        if (rank == atoi(argv[2]) && step == atoi(argv[3])) misbehave(argv[1]);
        MPI_Allreduce(&own, &loss, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0 || atoi(argv[4])) printf("step %d loss %.5f\n", step, loss);
    }
    if (rank == 0) printf("Training finished\n");
    return MPI_Finalize();
}

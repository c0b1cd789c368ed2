/* A program that matches a pattern of its own and then talks to Slurm, as an MPI library would. */
#include <stdio.h>

#include "pattern.h"

void slurm_init(const char *conf);

int main(void)
{
    struct pattern *keyword = regcomp("method");

    printf("own matcher: %s\n", regexec(keyword, "method sampling") ? "match" : "no match");
    fflush(stdout);
    slurm_init(NULL);
    puts("slurm.conf parsed");
    return 0;
}

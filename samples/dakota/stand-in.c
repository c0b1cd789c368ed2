/* Used in place of libslurm where Slurm is not installed. It needs the C library's regcomp too. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

void slurm_init(const char *conf)
{
    regex_t line;

    (void)conf;
    if (regcomp(&line, "^([[:alnum:]]+)=(.*)$", REG_EXTENDED) != 0) {
        fputs("stand-in: keyvalue regex compilation failed\n", stderr);
        exit(1);
    }
    if (regexec(&line, "ClusterName=demo", 0, NULL, 0) != 0)
        exit(1);
    regfree(&line);
}

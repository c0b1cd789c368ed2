/* Stands in for libslurm: it reads slurm.conf and rejects a key that is not in its table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char slurm_version[] = VERSION;

struct option { const char *key; long type; void *handler, *destroy; };
struct option slurm_conf_options[] = {
    {"ClusterName"},
    {"MpiDefault"},
#ifdef NEW
    {"SharingFactor"},
#endif
    {NULL},
};

void slurm_conf_init(void) {
    char line[256];
    FILE *file = fopen(getenv("SLURM_CONF"), "r");
    while (file && fgets(line, sizeof line, file)) {
        struct option *option = slurm_conf_options;
        line[strcspn(line, "=")] = 0;
        while (option->key && strcasecmp(option->key, line))
            option++;
        if (!option->key) {
            fprintf(stderr, "error: Parsing error at unrecognized key: %s\n", line);
            exit(1);
        }
    }
}

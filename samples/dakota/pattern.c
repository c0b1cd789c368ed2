#include "pattern.h"

#include <stdlib.h>
#include <string.h>

struct pattern {
    char text[64];
};

/* Success is a non-null pointer. To a caller that expects POSIX, non-zero is failure. */
struct pattern *regcomp(const char *text)
{
    struct pattern *pattern = calloc(1, sizeof *pattern);

    strncpy(pattern->text, text, sizeof pattern->text - 1);
    return pattern;
}

int regexec(const struct pattern *pattern, const char *subject)
{
    return strstr(subject, pattern->text) != NULL;
}

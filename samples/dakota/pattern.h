/* A bundled matcher from before POSIX: the C library's names, with other arguments. */
struct pattern;

struct pattern *regcomp(const char *text);
int regexec(const struct pattern *pattern, const char *subject);

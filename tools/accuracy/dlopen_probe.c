/* Load argv[1] alone, binding every symbol, and print the memory map. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && !dlopen(argv[1], RTLD_NOW)) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int character; maps && (character = getc(maps)) != EOF;)
        putchar(character);
    fflush(stdout);
    _exit(0); /* Destructors are not part of loading. */
}

# make OUT=DIR builds DIR/dakota, which is broken, and DIR/dakota-fixed.
OUT ?= build
CFLAGS ?= -g -O1

# STAND_IN=yes is the default where libslurm cannot be linked.
STAND_IN ?= $(shell echo 'int main(void) {}' | $(CC) -x c - -lslurm -o /dev/null 2>/dev/null || echo yes)
ifeq ($(STAND_IN),yes)
LIBRARY := $(OUT)/libslurm-stand-in.so
SLURM := -L$(OUT) -lslurm-stand-in '-Wl,-rpath,$$ORIGIN'
else
SLURM := -lslurm
endif

all: $(OUT)/dakota $(OUT)/dakota-fixed

$(OUT)/dakota: dakota.c $(OUT)/pattern.o $(LIBRARY)
	$(CC) $(CFLAGS) dakota.c $(OUT)/pattern.o $(SLURM) -o $@

$(OUT)/dakota-fixed: dakota.c $(OUT)/pattern-hidden.o $(LIBRARY)
	$(CC) $(CFLAGS) dakota.c $(OUT)/pattern-hidden.o $(SLURM) -o $@

$(OUT)/pattern.o: pattern.c | $(OUT)
	$(CC) $(CFLAGS) -c $< -o $@

# The repair: the same file, with its functions kept inside the program.
$(OUT)/pattern-hidden.o: pattern.c | $(OUT)
	$(CC) $(CFLAGS) -fvisibility=hidden -c $< -o $@

$(OUT)/libslurm-stand-in.so: stand-in.c | $(OUT)
	$(CC) $(CFLAGS) -shared -fPIC $< -o $@

$(OUT):
	mkdir -p $@

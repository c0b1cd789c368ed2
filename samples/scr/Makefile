# make OUT=DIR builds DIR/slurm/job and DIR/aprun/job, each with a libscr for that resource manager.
OUT ?= build
MPICC ?= mpicc
SCR_MPICC ?= $(MPICC)
JOB_ID_slurm := SLURM_JOBID
JOB_ID_aprun := PBS_JOBID

all: $(OUT)/slurm/job $(OUT)/aprun/job
.SECONDARY:

$(OUT)/%/libscr.so: scr.c
	mkdir -p $(@D)
	$(SCR_MPICC) -shared -fPIC '-DJOB_ID="$(JOB_ID_$*)"' $< -o $@

$(OUT)/%/job: job.c $(OUT)/%/libscr.so
	$(MPICC) $< -L$(@D) -lscr '-Wl,-rpath,$$ORIGIN' -o $@

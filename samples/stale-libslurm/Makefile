# make OUT=DIR builds DIR/broken/job and DIR/fixed/job, and the two Slurms that they load.
OUT ?= build
TOP := $(abspath $(OUT))
LIBRARY = mkdir -p $(@D) && $(CC) -shared -fPIC -Wl,-soname,$(@F) -o $@ $^
PROGRAM = mkdir -p $(@D) && $(CC) -o $@ $^
# Finds the last prerequisite at run time.
FIND = -Wl,-rpath,$(dir $(lastword $^))
OLD := $(TOP)/slurm-old/lib
NEW := $(TOP)/slurm-new/lib

all: $(TOP)/slurm-new/bin/srun $(foreach v,broken fixed,$(TOP)/$v/job $(TOP)/$v/lib/openmpi/mca_ess_pmi.so)
.SECONDARY:

$(OLD)/libslurm.so.23: slurm.c
	$(LIBRARY) '-DVERSION="2.3.5"'
$(NEW)/libslurm.so.26: slurm.c
	$(LIBRARY) '-DVERSION="2.6.9"' -DNEW
$(OLD)/libpmi.so.0: parts.c $(OLD)/libslurm.so.23
	$(LIBRARY) -DPMI $(FIND)
$(NEW)/libpmi.so.0: parts.c $(NEW)/libslurm.so.26
	$(LIBRARY) -DPMI $(FIND)
$(TOP)/slurm-new/bin/srun: parts.c $(NEW)/libslurm.so.26
	$(PROGRAM) -DSRUN $(FIND)

$(TOP)/broken/lib/openmpi/mca_ess_pmi.so: parts.c $(OLD)/libpmi.so.0
	$(LIBRARY) -DCOMPONENT $(FIND)
# The repair: the same component, linked with the site's libpmi.
$(TOP)/fixed/lib/openmpi/mca_ess_pmi.so: parts.c $(NEW)/libpmi.so.0
	$(LIBRARY) -DCOMPONENT $(FIND)

$(TOP)/%/lib/libmpi.so.1: parts.c
	$(LIBRARY) -DMPI -ldl
$(TOP)/%/job: parts.c $(TOP)/%/lib/libmpi.so.1
	$(PROGRAM) -DJOB $(FIND)

solver: solver.c build/1/libsolve.so build/2/libsolve.so
	$(CC) -o $@ $< -Lbuild/2 -lsolve

build/%/libsolve.so: solver.c
	mkdir -p $(@D)
	$(CC) -shared -fPIC -DRELEASE=$* -o $@ $<

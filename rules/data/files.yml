# Ignored without being opened when a directory is walked. A named file is always opened, and
# so is a file in bin, sbin or libexec.
never_elf:
  directories:
    [__pycache__, .git, .spack, .debug, .build-id, conda-meta, terminfo, zoneinfo, man1, man2, man3,
     man4, man5, man7, man8, mann, LC_MESSAGES, include]
  suffixes:
    [.a, .adoc, .afm, .am, .aux, .awk, .bash, .bat, .bc, .bib, .bmp, .bz2, .c, .cc, .cfg, .class,
     .cmake, .conf, .cpp, .crt, .csh, .css, .csv, .cu, .cubin, .cuh, .cxx, .dat, .debug, .def, .doc,
     .dtd, .dwo, .dwp, .el, .elc, .enc, .eps, .F, .f, .f03, .F90, .f90, .fatbin, .gif, .gir, .go,
     .gz, .h, .h5, .hh, .hpp, .hsaco, .htm, .html, .hxx, .ico, .idl, .in, .inc, .info, .ini, .inl,
     .ipp, .ipynb, .itp, .jar, .java, .jinja, .jpeg, .jpg, .js, .json, .ko, .la, .log, .lua, .m,
     .m4, .map, .mat, .md, .mjs, .mk, .mo, .mod, .msg, .nc, .npy, .npz, .o, .otf, .patch, .pc, .pdf,
     .pem, .ph, .php, .pkl, .pl, .pm, .png, .po, .pod, .pom, .properties, .proto, .ps, .ps1, .ptx,
     .pxd, .pxi, .py, .pyc, .pyf, .pyi, .pyx, .qm, .qml, .R, .rb, .rbs, .Rd, .rda, .rdb, .rds, .rdx,
     .rlib, .rs, .rst, .rules, .service, .sh, .sql, .sty, .svg, .swg, .table, .tar, .tcc, .tcl,
     .template, .tex, .tgz, .tmpl, .toml, .ts, .ttf, .txt, .typed, .typelib, .vim, .wav, .whl,
     .woff, .woff2, .xbm, .xhtml, .xml, .xpm, .xsd, .xsl, .xz, .yaml, .yml, .zip, .zst]

# What marks the top of a build tree: its path, or a file in it.
build_trees:
  paths: ["*/spack-stage-*", "*/easybuild/build", "*/conda-bld", "*/rpmbuild/BUILD", /builddir/build]
  files: [CMakeCache.txt, config.status, meson-private]

# The programs behind an MPI's mpiexec. Under `--launch srun`, an upgrade plan does not propagate
# a fault in one of them to the modules and packages that depend on that MPI.
mpi_launcher_programs:
  names: [mpiexec*, mpirun*, hydra_*, orterun, orted, prte, prted, prterun]

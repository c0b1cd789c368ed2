id: mpi-prefix-moved
severity: error
tags: [mpi, installation]
summary: An Open MPI is not at the prefix that is compiled into it
explanation: |
  Open MPI finds its components, help files and `prterun` under the prefix that it was configured
  with, or under OPAL_PREFIX. After a move or a copy to another machine its libraries may still load,
  through `$ORIGIN` or LD_LIBRARY_PATH, and then it fails to initialize. If the essential components
  are built in, as in Open MPI 5, only its own tools are certain to fail: other programs get a warning.
symptoms:
  - You were supposed to get help about
  - opal_shmem_base_select failed
  - Cannot open configuration file *-wrapper-data.txt
when: [open-pal]
check: installation.mpi_prefix
data:
  # Regular expressions over libopen-pal's constants. The first that matches gives the prefix.
  prefix_patterns:
    - '@\{pkgincludedir\}\x00+(/[^\x00]*)\x00'
    - '\x00(/[^\x00]*)\x00+(?:\$\{prefix\}\x00+)?\$\{exec_prefix\}/bin\x00'
    - '(?<![!-~])(/[!-~]*)/share/openmpi\x00'
  # With one of these, the prefix alone does not determine the directories.
  override_variables:
    [OPAL_DESTDIR, OPAL_EXEC_PREFIX, OPAL_LIBDIR, OPAL_PKGLIBDIR, OPAL_DATADIR, OPAL_DATAROOTDIR,
     OPAL_PKGDATADIR, OPAL_BINDIR, OMPI_PRTERUN, OMPI_MCA_mca_base_component_path,
     OMPI_MCA_mca_component_path]
  essential_components: [mca_shmem_*.so, mca_ess_*.so, mca_pml_ob1.so]
  # Programs in its `bin`, each with a file that it opens under the prefix.
  tools: {opal_wrapper: share/openmpi, mpirun: bin/prterun}
message: "the Open MPI in {prefix} searches {source} {expected}, and its files are not there"
run_time: '"You were supposed to get help about ... But I couldn''t open the help file"'
fix: >-
  export OPAL_PREFIX={prefix:q}, and likewise PMIX_PREFIX and PRTE_PREFIX if it bundles those; or
  move it back to {expected:q}; or rebuild it with --prefix={prefix:q}
cases:
  built-in:
    severity: warning

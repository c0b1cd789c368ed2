# Where separate debug files are installed. A relative entry is taken from the directory of the
# program or library, so the second covers PREFIX/lib/debug.
debug_directories: [/usr/lib/debug, ../lib/debug]

# Besides glibc, the libraries whose interface types are not compared, by the start of their names.
versioned_runtimes: [libstdc++.so, libgcc_s.so, libgfortran.so, libgomp.so, libquadmath.so]

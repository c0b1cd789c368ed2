/* With -DRELEASE, that release of libsolve.so. Otherwise the program. */
#ifndef RELEASE
int solve_sparse(void);
int main(void) { return solve_sparse(); }
#else
int solve_dense(void) { return 0; }
#if RELEASE >= 2
int solve_sparse(void) { return 0; }
#endif
#endif

id: dangling-symlink
severity: error
profile: min
tags: [loader]
summary: A symlink to a program or library has no target
explanation: |
  Removing or moving a package leaves dangling links in the views, virtual environments and `bin`
  directories that point into it. This rule covers links found by walking a directory: a command in
  `bin`, `sbin` or `libexec`, a shared library or extension, a linked `bin` or `lib`, and a package
  in `site-packages`. Links into one missing directory share a finding. Other dangling links, such as
  those to documentation, are ignored. A dangling link that you name gives exit status 2.
symptoms: ["No module named 'encodings'"]
check: loading.dangling_symlink
message: "a symlink leads to {missing}, which does not exist"
fix: restore {missing}, or remove the link; regenerate a view that holds it
cases:
  development:
    severity: info
    message: "a development symlink leads to {missing}, which does not exist"
    fix: install the library if programs are to be linked with it, or remove the link
  venv:
    message: "the Python of the virtual environment {venv} is missing: {missing} does not exist"
    fix: restore {missing}, or create the environment again with an installed Python

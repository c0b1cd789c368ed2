id: plugin-clash
severity: error
profile: post-build
tags: [plugins, duplicates]
summary: Python extensions of one environment load different libraries under one name
explanation: |
  The loader keeps one library for each name, so the extension that is imported first chooses the
  copy for all the others. The rule compares the extensions that share a `site-packages`
  directory, whether or not all of them are being audited.

  It is an error where the other copy lacks something that an extension uses, and a warning where
  the copies differ with no such evidence. Where both have symbol versions and the other copy has
  every one that is used, it is `info`.
symptoms: [undefined symbol]
check: plugins.plugin_clash
when: [python-extension]
data:
  host: Python
  environments: [site-packages, dist-packages]
  extensions: ["*.so"]
  fixes:
    superset: >-
      build both against one {name}, or give one copy a name of its own (auditwheel repair does);
      until then, import {second} first
message: "{second} fails if {first} is imported first: they load different copies of {name}"
run_time: '"ImportError: undefined symbol: {symbol}" or a missing version'
fix: build both against one {name}, or give one copy a name of its own (auditwheel repair does)
cases:
  different:
    severity: warning
    message: "{first} and {second} load different copies of {name}; the first imported serves both"
    run_time: no message; results that depend on the order of imports
  versioned:
    severity: info
    message: "{first} and {second} load different copies of {name}; either will do for {second}"
    run_time: ""
    fix: nothing

id: library-duplicated
severity: error
profile: post-build
tags: [duplicates, interposition]
summary: Two versions of one library are in the process
explanation: |
  Two sonames of one library load side by side when two dependencies were built against different
  releases. If the symbols carry no versions, every call goes to the first, including calls compiled
  for the second: an error.

  If each user keeps its own version, that is often harmless (two libgfortran), but a handle made by
  one copy is invalid in the other. It is a warning where one file links a copy and also the other
  copy or one of its users, and `info` where the two are further apart.
symptoms: [HDF5 library version mismatched]
check: interposition
data: {relation: versions}
message: "{first} and {second} are both loaded, and one's users get the other"
run_time: wrong results, or a crash far from the cause
fix: rebuild whatever needs the older of {first} and {second} against the newer
cases:
  separate:
    severity: warning
    message: "{first} and {second} are both loaded; each user keeps its own"
    run_time: nothing, unless a handle or open file passes from one copy to the other
  distant:
    severity: info
    message: "{first} and {second} are both loaded, for unrelated users"
    run_time: ""
    fix: nothing

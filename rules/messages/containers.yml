# Container run-times. docs/writing-rules.md describes the keys.

messages:
  container-host-library:
    match: ["version `GLIBC_{}' not found (required by /.singularity.d/libs"]
    exclusive: true
    meaning: a host library that --nv, --rocm or --fakeroot binds needs a newer glibc than the image's
    causes: {missing-version: the image's glibc is older than the host's}
    fix: use an image that is at least as new as the host; or leave that library out of nvliblist.conf, or build with --ignore-fakeroot-command
  container-architecture:
    match: [could not run on the host's, does not match the detected host platform]
    kind: not-link
    meaning: the image is for another processor architecture
    fix: pull or build the image for this node's architecture
  container-namespace:
    match:
      - Failed to create user namespace
      - user namespace disabled
      - Could not write info to setgroups
      - "no mapping entry found in /etc/subuid"
      - No permissions to create new namespace
      - No permissions to creating new namespace
      - potentially insufficient UIDs or GIDs available in user namespace
    kind: not-link
    meaning: this user may not create or map the user namespace that the container needs
    look: ["user.max_user_namespaces, AppArmor's restriction on user namespaces, /etc/subuid, or a setuid installation"]
  container-bind:
    match:
      - mount source * doesn't exist
      - doesn't exist in container
      - bind source path does not exist
    kind: not-link
    meaning: a bind names a path that is absent on this node, or cannot be created in the image
    fix: correct --bind or APPTAINER_BIND, or create the mount point in the image
  container-image-mount:
    match: [failed to mount squashfs filesystem, failed to find loop device, "squashfuse_ll exited"]
    kind: not-link
    meaning: the node cannot mount the image
    look: ["a truncated image, the kernel's support for its compression, loop devices and FUSE; --unsquash needs none of them"]
  container-command-absent:
    match: [executable file not found in $PATH]
    kind: not-link
    meaning: the command is not on the container's PATH; the image lacks it, a bind mount hides its directory, or PATH differs from the image's
    fix: retry with --no-home --cleanenv (Apptainer), since the host's home directory and variables replace the image's; otherwise give its absolute path, or install it in the image
  container-entry-point:
    match: ['exec user process caused: no such file', 'exec user process caused "no such file', "a shared library is likely missing in the image"]
    meaning: the program is in the image, but its ELF loader or `#!` interpreter is not
    causes: {missing-interpreter: "it is built for another libc, or the script has DOS line endings"}
    fix: use a base image with that loader, link statically, or correct the script
  container-gpu-runtime:
    match:
      - could not select device driver
      - Could not find any nv files on this host
      - Could not find any nv libraries on this host
      - unresolvable CDI devices
      - "unknown or invalid runtime name: nvidia"
    kind: not-link
    secondary: true
    meaning: the container run-time found no NVIDIA driver or container toolkit on this host
    fix: run on a GPU node; for Docker, install nvidia-container-toolkit and configure it with nvidia-ctk
  container-unknown-user:
    match:
      - "getpwuid(): uid not found"
      - No user exists for uid
      - Couldn't determine user account information
    kind: not-link
    meaning: this user id is not in the node's or container's password database
    fix: bind a passwd file that lists it, or repair the node's name service
  container-image-format:
    match:
      - image format not recognized
      - invalid SIF magic
      - Unknown image format/type
    kind: not-link
    meaning: the file is truncated, is not an image, or has a format that this run-time version does not support
    look: ["`file IMAGE`, its size and checksum, and the run-time's version"]
  container-setuid:
    match:
      - starter-suid doesn't have setuid bit set
      - No setuid installation found
    kind: not-link
    meaning: the run-time's setuid helper is absent or not setuid root
    fix: run with --userns, or install the setuid package on a file system without nosuid

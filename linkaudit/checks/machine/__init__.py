"""What a file demands of the processor, the kernel, a driver or the whole process."""

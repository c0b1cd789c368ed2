"""From a job script or a wrapper to the programs that it runs, each with its launch."""

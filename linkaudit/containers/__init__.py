"""The file system and the environment that Apptainer gives a program, computed without mounting."""

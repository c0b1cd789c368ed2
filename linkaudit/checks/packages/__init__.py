"""Checks of whole modules and Spack packages."""

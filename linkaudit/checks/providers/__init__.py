"""Several libraries that offer one numerical or threading interface."""

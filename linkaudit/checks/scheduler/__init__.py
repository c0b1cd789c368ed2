"""A program against the site's scheduler."""

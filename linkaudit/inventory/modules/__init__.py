"""Units for a tree of modulefiles, loaded with the site's Lmod or Environment Modules."""

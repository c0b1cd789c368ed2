"""Facts about the site and its software: the scheduler, and what each library is."""

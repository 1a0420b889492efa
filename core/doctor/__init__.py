"""`pegboard doctor`: what is wrong with an installation, and how to mend it. Nothing here downloads."""

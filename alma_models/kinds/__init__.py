"""What differs between kinds of data: a package for each, behind `base`, listed in `registry`."""

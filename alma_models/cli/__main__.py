"""`python -m alma_models.cli`."""

from alma_models.cli import main

main()

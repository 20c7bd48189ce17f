"""`python -m qapla` is the `qapla` command."""

from qapla.cli import main

if __name__ == "__main__":
    main()

"""`python -m smmseg` is the `smmseg` command."""

from smmseg.cli import main

if __name__ == "__main__":
    main()

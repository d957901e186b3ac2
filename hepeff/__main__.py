"""`python -m hepeff` is the command `hepeff`."""

from hepeff.cli.main import main

if __name__ == "__main__":
    main(prog_name="hepeff")

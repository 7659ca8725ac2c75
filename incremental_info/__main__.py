"""`python -m incremental_info` is the `incremental-info` command."""

from incremental_info._cli import main

if __name__ == "__main__":
    main(prog_name="incremental-info")

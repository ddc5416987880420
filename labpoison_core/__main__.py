"""``python -m labpoison_core``."""

from labpoison_core.cli.main import main

if __name__ == "__main__":
    main(prog_name="labpoison")

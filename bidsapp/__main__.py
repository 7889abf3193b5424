"""``python -m bidsapp``."""

from bidsapp.main import main

if __name__ == "__main__":
    raise SystemExit(main())

"""`python -m oarlock`, the same as the `oarlock` command."""

import sys

from oarlock.cli import main

if __name__ == "__main__":
    sys.exit(main())

import sys

from qstat.cli import main

sys.exit(main())

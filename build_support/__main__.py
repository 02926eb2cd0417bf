import sys

from build_support.cli import main

sys.exit(main())

import sys

from bayes_filter.cli import main

sys.exit(main())

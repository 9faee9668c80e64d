import sys

from context_lifecycle.hook.main import run

run(sys.argv[1:])

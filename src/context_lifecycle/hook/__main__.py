import gc
import sys

from context_lifecycle.importing import import_quickly

gc.disable()  # before the imports, which would set off collections; this process is short-lived
import_quickly("context_lifecycle.hook.main", fromlist=["run"]).run(sys.argv[1:])

import gc
import sys

gc.disable()  # before the imports, which would set off collections; this process is short-lived

from context_lifecycle.hook.main import run  # noqa: E402

run(sys.argv[1:])

import os
import pkgutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import benchmarks
from benchmarks.figures import figures_of


def main() -> int:
    topics = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)
              if module.name not in ("__main__", "figures", "timing")]
    if unknown := set(sys.argv[1:]) - set(topics):
        sys.exit(f"no topic named {min(unknown)}; there are {', '.join(topics)}")
    print("| Measure | Result | Goal | Detail |\n|---|---|---|---|")
    missed = False
    # A process for each topic: caches would carry over, and a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        # Everything runs from cached bytecode, as installed packages do, even where the environment forbids writing it.
        os.environ |= {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        for name in sys.argv[1:] or topics:
            for figure in pool.submit(figures_of, name).result():
                print(figure.row(), flush=True)
                missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

import pkgutil
import sys
from importlib import import_module

import benchmarks


def main() -> int:
    names = sys.argv[1:] or [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name != "__main__"]
    print("| Measure | Result | Goal | Detail |\n|---|---|---|---|")
    missed = False
    for name in names:
        topic = import_module(f"benchmarks.{name}")
        for figure in topic.measure() if hasattr(topic, "measure") else ():
            print(figure.row(), flush=True)
            missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

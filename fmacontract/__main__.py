import os
import sys

if __name__ == "__main__":
    # `python -m` searches the working folder first, where a user's own `proofs` or `semantics` would hide ours.
    if sys.path[0] == os.getcwd():
        sys.path.append(sys.path.pop(0))
    from fmacontract.cli.main import main

    main()

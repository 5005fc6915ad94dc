"""python -m mintorus"""

from mintorus.cli import main

if __name__ == "__main__":
    main()

"""`python -m memory_plugins`, for where the command is not on the path."""

from memory_plugins._cli import main

if __name__ == "__main__":
    main()

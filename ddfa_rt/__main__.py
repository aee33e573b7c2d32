"""`python -m ddfa_rt`."""

from ddfa_rt.cli.main import main

if __name__ == "__main__":
    main()

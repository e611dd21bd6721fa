"""A relay's entry point: the tree may not import the analyses whose replies it merges."""

from onlinetrace.online.features import Steps
from onlinetrace.tree.relay import main

if __name__ == "__main__":
    main(Steps().merge)

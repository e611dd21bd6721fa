"""OTF2 archives for Vampir and Scalasca, written through the `otf2` package's low-level module."""

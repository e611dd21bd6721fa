"""OTF2 archives, through the format's own library."""

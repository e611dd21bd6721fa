"""What commit 694f127 released, and in 00eda40/ what that commit did.

Add to these files, but never change or remove what they hold.
"""

import json
from pathlib import Path

import yaml

RELEASED = Path(__file__).parent


def released(name):
    return (json.loads if name.endswith(".json") else yaml.safe_load)((RELEASED / name).read_text())

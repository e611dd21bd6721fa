"""What another program prints."""

import subprocess
from pathlib import Path


def output_of(*command: str | Path) -> str:
    """Empty if the command fails."""
    try:
        output = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return output.decode(errors="replace").strip("\0\n ")

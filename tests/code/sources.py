from pathlib import Path

from tests.support.running import line_with

PROGRAMS = Path(__file__).parent / "programs"


def line(source, comment):
    return line_with(PROGRAMS / source, comment)

"""Where the control groups of this process are. An agent is in those of its ranks."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

# In /proc/PID/mountinfo: the control group that is mounted, where, and the controllers if it is of version 1.
_MOUNT = re.compile(r"(?m)^\S+ \S+ \S+ (\S+) /(\S*) .* - (?:cgroup2 .*|cgroup \S+ (\S+))$")


def control_groups(kinds: set[str], root: Path) -> Iterator[Path]:
    """The folders of our groups that can have those controllers, and of all above them, whose limits hold too."""
    mounts = _MOUNT.findall(read_text(root / "proc/self/mountinfo"))
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        wanted = {*controllers.split(",")} & {"", *kinds}  # version 2 names none
        for mounted, place, options in mounts:
            if wanted & {*options.split(",")} and PurePath(group).is_relative_to(mounted):
                inside = PurePath(group).relative_to(mounted)
                yield from (root / place / folder for folder in (inside, *inside.parents))


def read_text(path: Path) -> str:
    """Empty if it is not there."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""

"""The check that `make lint` runs on the C modules."""

import pytest

from launcher.check_circles import circle

ONE_WAY = {
    "a.c": '#include "b.h"\nint a(void) { return b(); }',
    "b.h": "int b(void);",
    "b.c": '#include "b.h"\nint c(void);\nint b(void) { return c(); }',
    "c.c": "int c(void) { return 0; }",
    "a.h": "int a(void);",
}


@pytest.mark.parametrize(
    ("change", "members"),
    [
        ({}, set()),
        ({"c.h": '#include "a.h"'}, {"a", "b", "c"}),
        ({"c.c": "int b(void);\nint c(void) { return b(); }"}, {"b", "c"}),
    ],
    ids=["none", "by an include", "by a symbol"],
)
def test_circles_are_found(change, members, tmp_path):
    for name, text in (ONE_WAY | change).items():
        (tmp_path / name).write_text(text + "\n")
    assert set(circle(tmp_path)) == members

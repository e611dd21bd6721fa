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
FOLDERS = {
    "high/user.c": '#include "low/used.h"\nint user(void) { return used(); }',
    "high/other.h": "",
    "low/used.h": "int used(void);",
    "low/used.c": "int used(void) { return 0; }",
}


def circle_among(files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text + "\n")
    return circle(folder)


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
    assert set(circle_among(ONE_WAY | change, tmp_path)) == members


@pytest.mark.parametrize(
    ("change", "members"),
    [
        ({}, set()),
        ({"low/other.h": '#include "high/other.h"'}, {"low", "high"}),
        ({"low/other.h": '#include "../high/other.h"'}, {"low", "high"}),
        ({"low/other.c": "int user(void);\nint other(void) { return user(); }"}, {"low", "high"}),
    ],
    ids=["none", "by an include", "by a relative include", "by a symbol"],
)
def test_circles_of_folders_are_found_though_no_modules_form_one(change, members, tmp_path):
    assert set(circle_among(FOLDERS | change, tmp_path)) == members

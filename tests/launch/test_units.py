import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace import InputError
from onlinetrace.units import format_size, format_time, parse_rate, parse_size, parse_time


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_size, "100MB", 10**8),
        (parse_size, " 100 mb\r", 10**8),
        (parse_size, "100\u00a0MB", 10**8),
        (parse_size, "1.5GiB", 3 * 2**29),
        (parse_size, "200KB", 200_000),
        (parse_size, "1e6 bytes", 10**6),
        (parse_size, "4.35MB", 4_350_000),
        (parse_time, "2 min", 120),
        (parse_time, "20µs", 20e-6),
        (parse_time, ".5 Seconds", 0.5),
        (parse_time, "500MS", 0.5),
        (parse_rate, "10 GB/s", 1e10),
        (parse_rate, "100Gbit/s", 1.25e10),
        (parse_rate, "100Gbps", 1.25e10),
    ],
)
def test_reads_as_meant(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "complaint"),
    [
        (parse_size, "100", "needs a unit"),
        (parse_size, "100M", "no unit of size"),
        (parse_size, "5s", "no unit of size"),
        (parse_size, "1,5GB", "not a size"),
        (parse_size, "-1MB", "not a size"),
        (parse_size, "", "not a size"),
        (parse_size, "1e99GB", "too large"),
        (parse_size, "9" * 10**6, "too long"),
        (parse_time, "nan s", "not a time"),
        (parse_time, "00:05:00", "not a time"),
        (parse_rate, "100Gb/s", "bits or bytes"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_refuses_what_is_unclear(parse, text, complaint):
    with pytest.raises(InputError, match=f"{complaint}.*Write it like"):
        parse(text)


def test_formats():
    assert list(map(format_size, (0, 999, 999_600, 187_432))) == ["0 B", "999 B", "1 MB", "187 kB"]
    assert list(map(format_time, (0, 2e-5, 4.312, 1500, 86400))) == [
        "0 s",
        "20 µs",
        "4.31 s",
        "25 min",
        "24 h",
    ]


@settings(derandomize=True)
@given(st.integers(0, 10**17), st.floats(1e-9, 1e7))
def test_what_is_printed_can_be_typed(size, seconds):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.0051)
    assert parse_time(format_time(seconds)) == pytest.approx(seconds, rel=0.0051)

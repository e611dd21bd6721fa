"""Asks the kernel about links and their queues.

Queue statistics are in no file, and /sys/class/net may show another network namespace than ours.
"""

import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

_HEADER = struct.Struct("=IHHII")  # struct nlmsghdr
_LINK = struct.Struct("=4xiI4x")  # struct ifinfomsg: index, flags
_QDISC = struct.Struct("=4xi4xI4x")  # struct tcmsg: link, parent
_QUEUE = struct.Struct("=4xIIII")  # struct gnet_stats_queue: backlog, drops, requeues, overlimits
_RTM_GETLINK, _RTM_GETQDISC = 18, 38
_DUMP, _ERROR, _DONE = 0x301, 2, 3
_IFLA_IFNAME, _IFLA_LINKINFO, _IFLA_INFO_KIND = 3, 18, 1
_TCA_KIND, _TCA_STATS2, _TCA_STATS_QUEUE = 1, 7, 3
_IFF_UP, _IFF_LOOPBACK = 1, 8
_TC_H_ROOT = 0xFFFFFFFF
# How a container reaches the outside.
_VIRTUAL_CARDS = (b"veth", b"macvlan", b"ipvlan", b"netkit", b"tun")


class Queue(NamedTuple):
    stalls: int  # times that a packet was held back, put back or dropped
    backlog: int  # bytes waiting now


def outward_links() -> dict[int, str]:
    """By index, the links on which bytes leave the host: no bond, bridge or VLAN that counts them again."""
    cards: dict[int, str] = {}
    virtual: dict[int, str] = {}
    for message in _dump(_RTM_GETLINK, _LINK.size):
        index, flags = _LINK.unpack_from(message)
        about = _attributes(message[_LINK.size :])
        kind = _attributes(about.get(_IFLA_LINKINFO, b"")).get(_IFLA_INFO_KIND, b"").rstrip(b"\0")
        if flags & _IFF_UP and not flags & _IFF_LOOPBACK and kind in (b"", b"ipoib", *_VIRTUAL_CARDS):
            name = about[_IFLA_IFNAME].rstrip(b"\0").decode(errors="replace")
            (virtual if kind in _VIRTUAL_CARDS else cards)[index] = name
    return cards or virtual


def queues() -> Iterator[tuple[int, Queue]]:
    """Each link's index and its root queue, whose figures include those of the queues below it."""
    for message in _dump(_RTM_GETQDISC, _QDISC.size):
        link, parent = _QDISC.unpack_from(message)
        if parent != _TC_H_ROOT:
            continue
        about = _attributes(message[_QDISC.size :])
        numbers = _attributes(about.get(_TCA_STATS2, b"")).get(_TCA_STATS_QUEUE)
        if numbers and about.get(_TCA_KIND) != b"noqueue\0":
            backlog, *stalls = _QUEUE.unpack_from(numbers)
            yield link, Queue(sum(stalls), backlog)


def _dump(request: int, size: int) -> list[bytes]:
    """The messages of a whole answer, or none if the kernel refuses."""
    messages: list[bytes] = []
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
            kernel.settimeout(0.1)
            kernel.send(_HEADER.pack(_HEADER.size + size, request, _DUMP, 1, 0) + bytes(size))
            while True:
                data, at = kernel.recv(1 << 16), 0
                while at < len(data):
                    length, kind, *_ = _HEADER.unpack_from(data, at)
                    if kind in (_DONE, _ERROR):
                        return messages if kind == _DONE else []
                    messages.append(data[at + _HEADER.size : at + length])
                    at += (length + 3) & ~3
    except OSError:
        return []


def _attributes(data: bytes) -> dict[int, bytes]:
    by_kind, at = {}, 0
    while at + 4 <= len(data):
        length, kind = struct.unpack_from("=HH", data, at)
        by_kind[kind & 0x3FFF] = data[at + 4 : at + length]
        at += max(4, (length + 3) & ~3)
    return by_kind

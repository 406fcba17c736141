"""Seeded traffic as each feed writes it: 100,000 subscribers close to Zipf(1), 2,000 records a second."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

SUBSCRIBERS = 100_000
START = 1_772_323_200_000


@dataclass
class Event:
    number: int
    millis: int
    user: int
    up: int
    down: int


def events(even: bool) -> Iterator[Event]:
    draw = random.Random(1).random
    for number in count():
        user = int(SUBSCRIBERS * draw()) if even else int(SUBSCRIBERS ** draw())
        yield Event(number, START + number // 2, user, int(2 ** (20 * draw())), int(2 ** (24 * draw())))


def ipv4(user: int) -> str:
    return f"100.{64 + (user >> 16)}.{user >> 8 & 255}.{user & 255}"


def table(rows: int) -> str:
    lines = (f"{ipv4(user)},customer-{user},basic,50 GB\n" for user in range(rows))
    return "match,subscriber,plan,quota\n" + "".join(lines)


def json(e: Event) -> str:
    return (
        f'{{"ts":{e.millis},"phone":"{13700000000 + e.user}","host":"video.example.com","up_packets":{e.up // 900},'
        f'"down_packets":{e.down // 900},"up_bytes":{e.up},"down_bytes":{e.down},"id":{e.number}}}'
    )


def filebeat(e: Event) -> str:
    cells = [e.millis, 13700000000 + e.user, "02-00-00-00-00-07:WLAN", ipv4(e.user), "", "", 3, 4, e.up, e.down, 200]
    line = "\\t".join(map(str, cells))
    return (
        '{"@timestamp":"2026-03-01T00:00:07.250Z","@metadata":{"beat":"filebeat","type":"_doc","version":"8.12.2"},'
        f'"host":{{"name":"gw1"}},"input":{{"type":"filestream"}},"log":{{"offset":{e.number * 80},'
        f'"file":{{"path":"/var/log/usage.log"}}}},"message":"{line}"}}'
    )


def goflow2(e: Event, v6: bool = False) -> str:
    ours = f"2001:db8:{e.user >> 8:x}:{e.user & 255:x}00:5c1e:9aff:fe21:{e.up & 0xFFFF:x}" if v6 else ipv4(e.user)
    far = f"3fff:0:4001:{e.down & 255:x}::200e" if v6 else f"203.0.113.{e.down & 255}"
    src, dst = (ours, far) if e.up & 1 else (far, ours)
    return (
        f'{{"type":"IPFIX","time_received_ns":{e.millis}123456,"sequence_num":{e.number},"sampling_rate":1,'
        f'"sampler_address":"192.0.2.1","time_flow_start_ns":{e.millis - 900}000000,'
        f'"time_flow_end_ns":{e.millis}000000,"bytes":{e.up + e.down},"packets":{e.down // 900},"src_addr":"{src}",'
        f'"dst_addr":"{dst}","etype":"IPv4","proto":"TCP","src_port":443,"dst_port":50001,"in_if":1,"out_if":2}}'
    )


def pmacct(e: Event) -> str:
    ends = ipv4(e.user), f"203.0.113.{e.down & 255}"
    stamp = time.strftime("%Y-%m-%d %H:%M:00", time.gmtime(e.millis // 1000))
    return (
        f'{{"event_type": "purge", "ip_src": "{ends[e.up & 1]}", "ip_dst": "{ends[1 - (e.up & 1)]}", '
        f'"stamp_inserted": "{stamp}", "stamp_updated": "{stamp}", "packets": {e.down // 900}, '
        f'"bytes": {e.up + e.down}, "writer_id": "default_kafka/4101"}}'
    )


def freeradius(wrapped: bool) -> Callable[[Event], str]:
    """Each subscriber has one session, whose reports have the sums so far."""
    sessions: dict[int, list[int]] = {}

    def line(e: Event) -> str:
        second, is_new = e.millis // 1000, e.user not in sessions
        session = sessions.setdefault(e.user, [second - 1, 0, 0])
        session[1:] = session[1] + e.up, session[2] + e.down
        began, up, down = session
        attributes: dict[str, str | int] = {
            "User-Name": f"user{e.user}@isp.example",
            "NAS-IP-Address": "192.0.2.1",
            "NAS-Port": e.user,
            "Acct-Session-Id": f"{e.user:08x}",
            "Calling-Station-Id": str(13700000000 + e.user),
            "Framed-IP-Address": ipv4(e.user),
            "Acct-Input-Octets": up & 0xFFFFFFFF,
            "Acct-Input-Gigawords": up >> 32,
            "Acct-Output-Octets": down & 0xFFFFFFFF,
            "Acct-Output-Gigawords": down >> 32,
            "Acct-Status-Type": "Start" if is_new else "Interim-Update",
            "Acct-Session-Time": second - began,
            "Event-Timestamp": time.strftime("%b %e %Y %H:%M:%S UTC", time.gmtime(second)),
            "Acct-Delay-Time": 0,
        }
        form = '"{}":{{"type":"string","value":{!r}}}' if wrapped else '"{}":{!r}'
        return "{" + ",".join(form.format(*pair) for pair in attributes.items()).replace("'", '"') + "}"

    return line


@dataclass
class Feed:
    config: str
    line: Callable[[Event], str]
    # Every session reports equally often.
    even: bool = False


SHIPPED = "input.layout = 'access-log'\ninput.unwrap = ['/message']\n"
FLOWS = "input.timezone = 'UTC'\ninput.flows = { networks = ['100.64.0.0/10', '2001:db8::/32'], ipv6_prefix = 56 }\n"
GOFLOW2 = FLOWS + "input.layout = 'goflow2'\n"
RADIUS = "input = { layout = 'freeradius', timezone = 'UTC' }\n"

FEEDS = {
    "json": Feed("", json),
    "confluent": Feed("input.unwrap = ['confluent']", lambda e: "\0\0\0\0\1" + json(e)),
    "json-dedup": Feed("input.dedup.by = ['id']", json),
    "filebeat": Feed(SHIPPED, filebeat),
    "filebeat-dedup": Feed(SHIPPED + "input.dedup.by = ['/host/name', '/log/offset']", filebeat),
    "goflow2": Feed(GOFLOW2, goflow2),
    "goflow2-ipv6": Feed(GOFLOW2, lambda e: goflow2(e, v6=True)),
    "goflow2-table": Feed(GOFLOW2 + "subscribers.file = 'subscribers.csv'", goflow2),
    "pmacct": Feed(FLOWS + "input.layout = 'pmacct'", pmacct),
    "freeradius": Feed(RADIUS, freeradius(wrapped=True), even=True),
    "freeradius-simple": Feed(RADIUS, freeradius(wrapped=False), even=True),
}

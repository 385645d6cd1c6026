"""The service: a job against the same run of the command, and its answers while it is busy."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import httpx2
import numpy as np

from timing.bench import Bench, Row
from victre_py.service.launch import launched

CLIENTS = 50
POLLING_SECONDS = 12


async def poll(url: str, until_s: float) -> list[float]:
    """On a bare socket, since an HTTP library would cost more than the service does."""
    address, latencies_s = urlsplit(url), []
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    while (asked_s := time.perf_counter()) < until_s:
        writer.write(f"GET {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        latencies_s.append(time.perf_counter() - asked_s)
        if b'"state":"running"' not in body:
            raise SystemExit(f"the job is not running: {body.decode()}")
    writer.close()
    return latencies_s


async def poll_together(url: str) -> np.ndarray:
    until_s = time.perf_counter() + POLLING_SECONDS
    return np.concatenate(await asyncio.gather(*(poll(url, until_s) for _ in range(CLIENTS))))


def _posted(client: httpx2.Client, spec: dict[str, Any]) -> str:
    return client.post("/v1/jobs", json=spec).raise_for_status().headers["Location"]


def _job(client: httpx2.Client, path: str) -> dict[str, Any]:
    job = client.get(path).raise_for_status().json()
    if job["cause"] or job["progress"]["failed"]:
        raise SystemExit(f"the job failed: {job}")
    return job


def _client(url: str) -> httpx2.Client:
    return httpx2.Client(base_url=url, trust_env=False, timeout=60)


def against_cli(bench: Bench) -> Iterator[Row]:
    """From the post to the job's end, with workers that have yet to start."""
    bench.warm_up()
    for quality in bench.quicker_qualities:
        spec = bench.spec(quality)
        with (
            launched(bench.new_path(), "--device", bench.device) as service,
            _client(service.url) as client,
        ):
            started_s, path = time.perf_counter(), _posted(client, spec)
            while _job(client, path)["state"] != "succeeded":
                time.sleep(0.1)
            seconds = time.perf_counter() - started_s
        over_cli = seconds / bench.generate(spec)[1].seconds
        yield {"quality": quality, "cases": spec["cases"], "seconds": seconds, "over_cli": over_cli}


def polling(bench: Bench) -> Iterator[Row]:
    """Many clients ask for a running job's status, each without a pause."""
    with (
        launched(bench.new_path(), "--device", bench.device) as service,
        _client(service.url) as client,
    ):
        path = _posted(client, bench.spec("draft", cases=1000))
        while not _job(client, path)["progress"]["done"]:
            time.sleep(0.2)
        latencies_ms = 1000 * asyncio.run(poll_together(service.url + path))
    yield {
        "clients": CLIENTS,
        "requests_per_second": len(latencies_ms) / POLLING_SECONDS,
        "median_ms": np.median(latencies_ms),
        "p99_ms": np.percentile(latencies_ms, 99),
    }

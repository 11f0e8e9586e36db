"""`make bench`: the bridge beside its baselines, interleaved in one run. Only the ratios carry over."""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.baselines import node_red
from benchmarks.filling import fill
from benchmarks.load import post_events
from benchmarks.provider import Provider
from benchmarks.servers import Server
from tests.support.needs import ROOT
from tests.support.postgres import HOW_TO_GET, Cluster, find_postgres

# gunicorn's workers and threads. One thread means its sync worker.
LAYOUTS = [(2, 1), (5, 1), (2, 8), (4, 16), (1, 64), (2, 64)]
LAYOUTS += [(*layout, "tuned") for layout in [(2, 1), (4, 1), (2, 8), (2, 64)]]


@dataclass
class Result:
    rates: list
    p99: float
    megabytes: float

    @property
    def rate(self):
        return statistics.median(self.rates)


class Bench:
    def __init__(self, folder, provider, options):
        self.folder, self.provider, self.options = folder, provider, options

    def server(self, kind, *, tls=False, env=None, **more):
        trust = (
            dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], str(self.provider.bundle)) if tls else {}
        )
        url = self.provider.tls_url if tls else self.provider.url
        return Server(kind, self.folder, url, env=trust | (env or {}), **more)

    def measure(self, servers, latency=0.0, **amount):
        """A run counts only if every event was answered 200 and gave exactly one mail."""
        self.provider.reset(latency)
        run = post_events([server.port for server in servers], **amount)
        count = len(run.latencies)
        assert run.statuses == {200: count}, (servers[0].kind, run.statuses)
        assert self.provider.counts() == (count, count), (servers[0].kind, count, self.provider.counts())
        return run

    def at_its_best(self, kind, latency, *, tls=False):
        rates = {}
        for layout in LAYOUTS:
            if layout[0] * layout[1] < 64 and latency:
                continue  # Fewer threads than clients can only wait longer.
            with self.server(kind, layout=layout, tls=tls) as server:
                self.measure([server], latency, count=64)
                rates[layout] = self.measure([server], latency, seconds=self.options.seconds / 2).rate
        best = max(rates, key=rates.get)
        print(f"  {kind}: best with {best[0]} workers of {best[1]} threads", *best[2:], sep=", ")
        return self.server(kind, layout=best, tls=tls)

    def compare(self, contenders, latency=0.0):
        """Each name has one server, or several that share the load."""
        groups = {name: given if isinstance(given, list) else [given] for name, given in contenders.items()}
        runs = {name: [] for name in groups}
        with ExitStack() as running:
            for servers in groups.values():
                for server in servers:
                    running.enter_context(server)
                self.measure(servers, latency, seconds=self.options.seconds)  # Warming up.
            for _ in range(self.options.rounds):
                for name, servers in groups.items():
                    runs[name].append(self.measure(servers, latency, seconds=self.options.seconds))
            results = {
                name: Result(
                    [run.rate for run in runs[name]],
                    statistics.median(run.p99 for run in runs[name]),
                    sum(server.megabytes() for server in servers),
                )
                for name, servers in groups.items()
            }
        for name, result in results.items():
            spread = f"({min(result.rates):.0f} to {max(result.rates):.0f})"
            print(
                f"  {name:<24}{result.rate:6.0f} events/s {spread:<14} p99 {result.p99 * 1000:5.0f} ms",
                end="",
            )
            print(f"  {result.megabytes:4.0f} MB")
        return results

    def against_baselines(self, latency, relay_target):
        contenders = {"bridge": self.server("bridge")}
        contenders |= {kind: self.at_its_best(kind, latency) for kind in ("tutorial", "relay")}
        if node_red.install():
            contenders["node-red"] = self.server("node-red")
        else:
            print("  Node-RED is left out: it needs node and npm.")
        results = self.compare(contenders, latency)
        bridge = results["bridge"]
        at_least("against the tutorial handler", ratio(bridge, results["tutorial"]), 2.5)
        at_least("against the relay", ratio(bridge, results["relay"]), relay_target)
        at_most("p99 against the relay's", bridge.p99 / results["relay"].p99, 2)
        if "node-red" in results:
            at_least("against Node-RED", ratio(bridge, results["node-red"]), 1.2)
            at_most("memory against Node-RED's", bridge.megabytes / results["node-red"].megabytes, 0.65)

    def instant(self):
        """The provider answers at once"""
        self.against_baselines(0.0, relay_target=0.6)

    def slow(self):
        """The provider takes 150 ms"""
        self.against_baselines(0.15, relay_target=0.8)

    def tls(self):
        """The provider answers at once, over TLS"""
        contenders = {
            "bridge": self.server("bridge", tls=True),
            "tutorial": self.at_its_best("tutorial", 0, tls=True),
        }
        results = self.compare(contenders)
        at_least("against the tutorial handler", ratio(results["bridge"], results["tutorial"]), 10)

    def million(self):
        """With a million messages stored"""
        fill(full := self.folder / "million.db", 1_000_000)
        os.sync()
        results = self.compare(
            {
                "empty": self.server("bridge"),
                "a million": self.server("bridge", env={"DATABASE_URL": str(full)}),
            }
        )
        at_least("against an empty database", ratio(results["a million"], results["empty"]), 0.9)
        full.unlink()

    def disk(self):
        """With each sync 4 ms slower"""
        if not shutil.which("cc"):
            print("  Left out: it needs a C compiler.")
            return
        library = self.folder / "slow_sync.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", library, ROOT / "benchmarks/slow_sync.c", "-ldl"], check=True
        )
        slow = self.server("bridge", env={"LD_PRELOAD": str(library)})
        results = self.compare({"this disk": self.server("bridge"), "slow disk": slow})
        at_least("against this disk", ratio(results["slow disk"], results["this disk"]), 0.75)

    def postgres(self):
        """On PostgreSQL, which shares this machine"""
        if not find_postgres():
            print(f"  Left out: {HOW_TO_GET}")
            return
        with Cluster(durable=True) as cluster:
            one, three = ({"DATABASE_URL": cluster.new_database()} for _ in range(2))
            results = self.compare(
                {
                    "SQLite": self.server("bridge"),
                    "one instance": self.server("bridge", env=one),
                    "three instances": [self.server("bridge", env=three) for _ in range(3)],
                }
            )
        for name in ("one instance", "three instances"):
            print(f"  {name} against SQLite: {ratio(results[name], results['SQLite']):.2f}")

    def memory(self):
        """Memory over 100,000 events"""
        sizes = []
        with self.server("bridge") as server:
            for _ in range(5):
                self.measure([server], count=20_000)
                sizes.append(server.megabytes())
        print(f"  after each 20,000: {', '.join(f'{size:.1f}' for size in sizes)} MB")
        at_most("MB at the end", sizes[-1], 100)

    def backlog(self):
        """Draining a backlog of 100,000 messages"""
        sizes, count = [], 100_000
        with self.server("bridge") as server:
            server.cli("pause")
            assert post_events([server.port], count=count).statuses == {202: count}
            server.kill()
            server.start()  # So that what is measured is the draining alone.
            self.provider.reset(0)
            server.cli("resume")
            started = time.perf_counter()
            while len(sizes) < 5:
                time.sleep(0.5)
                assert time.perf_counter() - started < 1800, "it did not drain"
                if self.provider.counts()[1] >= count / 5 * (len(sizes) + 1):
                    sizes.append(server.megabytes())
            print(f"  {count / (time.perf_counter() - started):.0f} mails/s")
            assert self.provider.counts() == (count, count)
        print(f"  after each 20,000: {', '.join(f'{size:.1f}' for size in sizes)} MB")


def ratio(ours, theirs):
    """Round by round, so that a slow minute of the machine hits both sides."""
    return statistics.median(a / b for a, b in zip(ours.rates, theirs.rates, strict=True))


def at_least(name, value, target):
    print(f"  {name}: {value:.2f} (target {target} or more{'' if value >= target else ': MISSED'})")


def at_most(name, value, target):
    print(f"  {name}: {value:.2f} (target {target} or less{'' if value <= target else ': MISSED'})")


PARTS = ["instant", "slow", "tls", "million", "disk", "postgres", "memory", "backlog"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4, help="of each contender in each round")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    (ROOT / ".tools").mkdir(exist_ok=True)  # Not the temporary folder, which may be in memory.
    with tempfile.TemporaryDirectory(dir=ROOT / ".tools") as name, Provider(Path(name)) as provider:
        for part in options.parts or PARTS:
            run = getattr(Bench(Path(name), provider, options), part)
            print(f"\n{run.__doc__}", flush=True)
            run()


if __name__ == "__main__":
    main()

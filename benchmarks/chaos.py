"""`make chaos`: the same replays, provider faults and kills for the bridge and for the tutorial handler."""

import argparse
import asyncio
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from benchmarks.load import AT_ONCE, Connection, new_event
from benchmarks.servers import Server
from tests.support.harness import eventually, provider_variables
from tests.support.providers import simulator

REPLAYED = 0.2  # These events are delivered twice at the same moment, and once more at the end.
FAULTS = {"accept_close": 0.01, "accept_500": 0.01, "500": 0.01, "503": 0.01, "rate_429": 0.001}
# Shorter than the defaults only so that the run ends sooner.
SETTINGS = {"retry.lease": "5s", "providers.main.timeout": "4s"}
CONTENDERS = {
    "bridge, Resend (keys)": ("bridge", "resend", {}),
    "bridge, Postmark (no keys)": ("bridge", "postmark", {}),
    "tutorial, records first": ("tutorial", "resend", {}),
    "tutorial, sends first": ("tutorial", "resend", {"RECORD": "after"}),
}


async def deliver_all(port, deliveries, progress):
    """As Stripe does, tries each again until it gets a 2xx."""
    waiting = iter(deliveries)

    async def client(connection):
        for body in waiting:
            for _ in range(600):
                try:
                    if await connection.post(body) < 300:
                        break
                except (OSError, EOFError):
                    pass
                await asyncio.sleep(0.2)
            else:
                raise RuntimeError("an event was never acknowledged")
            progress["done"] += 1
        connection.close()

    await asyncio.gather(*(client(Connection(port)) for _ in range(AT_ONCE)))


def kill_along_the_way(server, progress, total, kills):
    for number in range(1, kills + 1):
        while progress["done"] < total * number / (kills + 1):
            time.sleep(0.01)
        server.kill()
        server.start()


def run(kind, provider, env, folder, options):
    chance, events = random.Random(options.seed), [new_event() for _ in range(options.events)]
    replayed = set(chance.sample(events, int(len(events) * REPLAYED)))
    deliveries = [body for body in events for _ in range(1 + (body in replayed))] + list(replayed)
    with simulator(provider) as sim:
        sim.latency = 0.02
        sim.choose_fault = lambda _: chance.choices(
            [*FAULTS, None], [*FAULTS.values(), 1 - sum(FAULTS.values())]
        )[0]
        env = provider_variables(sim) | env
        with Server(kind, folder, sim.base_url, layout=(2, 64), env=env, settings=SETTINGS) as server:
            progress = Counter()
            killer = threading.Thread(
                target=kill_along_the_way,
                args=(server, progress, len(deliveries), options.kills),
                daemon=True,
            )
            killer.start()
            asyncio.run(deliver_all(server.port, deliveries, progress))
            killer.join()
            states = settled_states(server, len(events)) if kind == "bridge" else {}
        mails = Counter(mail.to for mail in sim.delivered)
    addresses = [json.loads(body)["data"]["object"]["customer_email"] for body in events]
    unknown = {address for address in addresses if states.get(address) == "unknown"}
    return {
        "delivered": len(mails),
        "lost": sum(not mails[address] and address not in unknown for address in addresses),
        "duplicated": sum(count - 1 for count in mails.values()),
        "unknown": len(unknown),
    }


def settled_states(server, count):
    """Once nothing is under way, and evidence has stopped settling what is unknown."""

    def states():
        listed = json.loads(server.cli("messages", "--json", "--limit", str(2 * count)))
        return {message["recipient"]: message["state"] for message in listed}

    eventually(lambda: not {"queued", "sending"} & set(states().values()), 600)
    before, now = None, states()
    while now != before and "unknown" in now.values():
        time.sleep(10)
        before, now = now, states()
    return now


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{options.events:,} events, {options.kills} kills, seed {options.seed}")
    print(f"{'':<28}{'delivered':>10}{'lost':>7}{'duplicated':>12}{'unknown':>9}")
    broken = False
    with tempfile.TemporaryDirectory() as folder:
        for name, (kind, provider, env) in CONTENDERS.items():
            result = run(kind, provider, env, Path(folder), options)
            print(
                "{0:<28}{delivered:>10}{lost:>7}{duplicated:>12}{unknown:>9}".format(name, **result),
                flush=True,
            )
            broken |= kind == "bridge" and bool(result["lost"] or result["duplicated"])
    sys.exit("The bridge lost or repeated mail." if broken else 0)


if __name__ == "__main__":
    main()

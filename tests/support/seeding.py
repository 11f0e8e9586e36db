"""Makes each property test draw the same examples, whichever tests ran before it."""

import pkgutil
from importlib import import_module

from hypothesis import settings

import bridge


def seed_property_tests():
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")
    # Hypothesis also draws the literals of whichever of our modules are loaded, and some load on first use.
    for module in pkgutil.walk_packages(bridge.__path__, "bridge."):
        import_module(module.name)

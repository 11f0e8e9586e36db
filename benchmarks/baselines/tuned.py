"""gunicorn hooks that give a baseline the bridge's own process settings."""

from bridge.web.tuning import tune_master, tune_worker


def on_starting(_server):
    tune_master()


def post_fork(server, worker):
    tune_worker(worker.age, server.num_workers)

"""Worker processes for tests. They are forked from one that has imported torch, which saves each of them seconds."""

import os
from multiprocessing import context


class Process(context.ForkServerProcess):
    """It gets the environment as it is now, as a spawned process would."""

    def start(self):
        self.environment = dict(os.environ)
        super().start()

    def run(self):
        os.environ.update(self.environment)
        super().run()


def get_context(method):
    warm = context.ForkServerContext()
    warm.Process = Process
    warm.set_forkserver_preload(["chupate.train.process", "chupate.agents.search", "torch._dynamo"])
    return warm

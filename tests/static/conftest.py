import pytest
from static_runs import building

from oarlock import paddle


class Session:
    def __init__(self, main, startup):
        self.main, self.startup, self.executor = main, startup, paddle.static.Executor()

    def start(self):
        self.executor.run(self.startup)

    def __call__(self, *fetched, program=None, **feed):
        return self.executor.run(program or self.main, feed, list(fetched))


@pytest.fixture
def run():
    """Static mode. `run(*values, **feed)` runs the main program, and `run.start()` the other."""
    with building(paddle) as programs:
        yield Session(*programs)

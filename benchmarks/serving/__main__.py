import os

from benchmarks.command import run
from benchmarks.serving import cache, compare, scale, soak
from benchmarks.serving.servers import LOAD_CORE

os.sched_setaffinity(0, {LOAD_CORE})  # wrk and Redis inherit this
run(compare.overhead, compare.peers, cache.cache, scale.scale, soak.soak)

from benchmarks.command import run
from benchmarks.live import quality, speed

run(quality.new_users, quality.known_users, quality.peer, speed.ingest, speed.reads)

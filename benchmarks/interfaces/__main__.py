from benchmarks.command import run
from benchmarks.interfaces import calls, commands

run(commands.commands, commands.first_run, calls.calls)

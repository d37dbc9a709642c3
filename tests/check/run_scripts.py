"""Run reproducers, and print the exit status and output of each as JSON.

They share one import of the framework. Each does its work in a process of its own anyway.
"""

import json
import os
import runpy
import sys
import tempfile


def run(script):
    with tempfile.TemporaryFile("w+") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as end:
            status = end.code
        sys.stdout.flush()
        output.seek(0)
        return status, output.read()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as report:
        json.dump([run(script) for script in sys.argv[1:]], report)

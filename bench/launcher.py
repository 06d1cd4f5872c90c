"""Runs one pipeline and prints what it cost, as JSON. Linux only.

This is a small process of its own because a child's peak memory, as the kernel reports it, is never less
than that of the process which started it. So no figure is below this script's own, about 10 MB.
"""

import glob
import json
import os
import subprocess
import sys
import threading
import time

SAMPLE_SECONDS = 0.05


def tree_usage(pid: int) -> tuple[int, float]:
    """Resident bytes and CPU seconds of a process and its living descendants."""
    try:
        with open(f"/proc/{pid}/stat") as file:
            fields = file.read().rpartition(")")[2].split()
        children = []
        for path in glob.glob(f"/proc/{pid}/task/*/children"):
            with open(path) as file:
                children += [tree_usage(int(child)) for child in file.read().split()]
        memory = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
        cpu = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    except (OSError, IndexError):  # it ended meanwhile
        return 0, 0.0
    return memory + sum(child[0] for child in children), cpu + sum(child[1] for child in children)


def launch(pipeline: list[list[str]], output: str, servers: list[int]) -> dict[str, object]:
    """`servers` are running processes that do part of the work, so their memory and CPU time count."""
    cpu = -sum(tree_usage(pid)[1] for pid in servers)
    processes: list[subprocess.Popen[bytes]] = []
    peaks, statuses, done = [0], [], threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            peaks.append(sum(tree_usage(pid)[0] for pid in [*servers, *(each.pid for each in processes)]))

    with open(output, "wb") as sink:
        threading.Thread(target=sample, daemon=True).start()
        start = time.perf_counter()
        for number, command in enumerate(pipeline, 1):
            pipe = processes[-1].stdout if processes else None
            stdout = sink if number == len(pipeline) else subprocess.PIPE
            processes.append(subprocess.Popen(command, stdin=pipe or subprocess.DEVNULL, stdout=stdout))
            if pipe:
                pipe.close()
        for process in processes:
            _, status, usage = os.wait4(process.pid, 0)
            statuses.append(os.waitstatus_to_exitcode(status))
            cpu += usage.ru_utime + usage.ru_stime
            peaks.append(usage.ru_maxrss * 1024)  # exact for one process, where samples miss a short peak
        seconds = time.perf_counter() - start
    done.set()
    cpu += sum(tree_usage(pid)[1] for pid in servers)
    return {"seconds": seconds, "cpu_seconds": cpu, "memory": max(peaks), "statuses": statuses}


if __name__ == "__main__":
    print(json.dumps(launch(*json.loads(sys.argv[1]))))

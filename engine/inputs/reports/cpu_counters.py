"""The code that a portable script gets in place of CUDA's memory counters and timing events.

That code imports inside its functions, so it replaces none of the script's names, and does not
import torch before the script has set its environment variables.
"""

import re

MEMORY_COUNTER = re.compile(r"(max_)?memory_(allocated|reserved|cached)")
PEAK_RESET = re.compile(r"reset_(peak_memory_stats|max_memory_(allocated|cached))")

# Linux can reset a process's peak, but the peak of the whole run would then be lost too.
MEMORY = '''
class ProcessMemory:
    """The memory counters of torch.cuda, for the CPU: the resident bytes of this process."""

    peak_at_reset = None
    sampled_peak = 0

    def read(self, field):
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))

    def memory_allocated(self, device=None):
        return self.read("VmRSS")

    def max_memory_allocated(self, device=None):
        peak = self.read("VmHWM")
        if self.peak_at_reset is None or peak > self.peak_at_reset:
            return peak
        return max(self.sampled_peak, self.read("VmRSS"))

    def reset_peak_memory_stats(self, device=None):
        from threading import Thread

        if self.peak_at_reset is None:
            Thread(target=self.sample, daemon=True).start()
        self.peak_at_reset, self.sampled_peak = self.read("VmHWM"), self.read("VmRSS")

    def sample(self):
        from time import sleep

        while True:
            sleep(0.002)
            self.sampled_peak = max(self.read("VmRSS"), self.sampled_peak)

    memory_reserved = memory_cached = memory_allocated
    max_memory_reserved = max_memory_cached = max_memory_allocated
    reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def device_memory(process=ProcessMemory()):
    import torch

    return torch.cuda if {device} == "cuda" else process
'''

EVENTS = '''
class WallClockEvent:
    """torch.cuda.Event, for the CPU, where work is finished when its call returns."""

    def record(self, stream=None):
        from time import perf_counter

        self.seconds = perf_counter()

    def elapsed_time(self, end_event):
        return (end_event.seconds - self.seconds) * 1000

    def query(self):
        return True

    def synchronize(self):
        pass

    def wait(self, stream=None):
        pass


def device_event(*args, **kwargs):
    import torch

    return torch.cuda.Event(*args, **kwargs) if {device} == "cuda" else WallClockEvent()
'''

"""Takes one job on standard input, and answers on standard output."""

import resource
import sys

import msgspec

from vyre_adapters.typesetting import jobs


def perform(job: jobs.Job) -> jobs.Outcome:
    if isinstance(job, jobs.Fill | jobs.Finish):
        from vyre_adapters.typesetting import making

        return making.fill(job) if isinstance(job, jobs.Fill) else making.finish(job)
    from vyre_adapters.typesetting import viewing

    return viewing.read(job.document) if isinstance(job, jobs.Read) else viewing.draw(job.document)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (jobs.PROCESSOR_SECONDS, jobs.PROCESSOR_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (jobs.MEMORY_BYTES, jobs.MEMORY_BYTES))
    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=jobs.Job)
    try:
        outcome = perform(job)
    except MemoryError:
        outcome = jobs.Outcome(jobs.TOO_MUCH, too_large=True)
    except jobs.Fault as fault:
        outcome = jobs.Outcome(str(fault), too_large=isinstance(fault, jobs.Excess))
    except Exception as fault:  # Each library has errors of its own for a damaged file.
        outcome = jobs.Outcome(f"The document cannot be read ({str(fault)[:300]}).")
    sys.stdout.buffer.write(msgspec.msgpack.encode(outcome))


main()

"""Run a function once on arrays that log each NumPy call, and from then on run the log.

    trace       tracer, tracing, blocks     the calls
                survey, reader, arguments   what must stay true for them to be right
    simplify    lines, simplify             fewer calls, with the same results
    write       source                      a module for people to read
    run         program                     the same lines, with buffers reused
                native/                     with Numba: loops in place of runs of calls

`cases` takes one trace through those stages, and `compiled` decides when to trace and when to run.
No derivative is written here: traced arrays flow through the ops' rules and through `update`.
"""

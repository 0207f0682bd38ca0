"""Runs one solution for `alongside.grading`. It shares an interpreter with it, so decides nothing.

| Module | Its part |
|---|---|
| `sandbox` | answers a request, and prepares the state that every solution starts from |
| `forms` | calls a solution's function, or runs assertions after it |
| `process` | makes the interpreter start and end as a process of its own would |
| `streams` | standard input, output and error |
| `watch` | notes where a solution met one of the sandbox's limits |
| `workarounds` | slower replacements that lack some of those limits |
"""

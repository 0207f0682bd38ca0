"""How `alongside.ray` runs hosts.

To `start`, the driver chooses `nodes`, and has a `fleet` with one `keeper` on each. A keeper makes
its `credentials` and starts its host as `launch` says, `tethered` so that the host ends with it.
"""

"""How `alongside.ray` runs hosts.

The driver chooses `nodes`, and has a `fleet` with one `keeper` on each. A keeper makes its
`credentials` and starts its host as `launch` says, `tethered` so that it cannot outlive the keeper.
"""

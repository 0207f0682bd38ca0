"""`_posixshmem`."""

from alongside._inside.stdlib.replacing import refusal
from alongside._inside.stdlib.system import NO_PROCESSES

shm_open = shm_unlink = refusal("shared memory", NO_PROCESSES)

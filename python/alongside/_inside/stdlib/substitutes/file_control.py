"""`fcntl`, with Linux's constants."""

import sys

from alongside._inside.stdlib.replacing import refuse

F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW = range(8)
F_RDLCK, F_WRLCK, F_UNLCK = range(3)
LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN = 1, 2, 4, 8
FD_CLOEXEC = 1

refuse(sys.modules[__name__], "fcntl flock ioctl lockf", "can neither lock nor control a file")

"""`syslog`, with Linux's constants."""

import sys

from alongside._inside.stdlib.replacing import refuse

LOG_EMERG, LOG_ALERT, LOG_CRIT, LOG_ERR, LOG_WARNING, LOG_NOTICE, LOG_INFO, LOG_DEBUG = range(8)
LOG_KERN, LOG_USER, LOG_MAIL, LOG_DAEMON, LOG_AUTH, LOG_SYSLOG = range(0, 48, 8)
LOG_PID, LOG_CONS = 1, 2

refuse(
    sys.modules[__name__], "closelog openlog setlogmask syslog", "has no system log; use `logging`"
)

"""Workers' logs: one JSON object a line, on standard error. They name jobs, and never people."""

import json
import logging
import os
import sys
import warnings
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "data"}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": record.getMessage(),
        }
        extra = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        return json.dumps(line | extra, default=str)


def log_as_json(**_: object) -> None:
    handler = logging.StreamHandler(sys.__stderr__)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("multiprocessing").handlers = [handler]  # or the pool writes plain text
    # Celery warns root because of pickled messages, which are never accepted here.
    warnings.filterwarnings("ignore", "You're running the worker with superuser|An entry for the")
    logging.getLogger("idsieve").setLevel(
        logging.DEBUG if os.environ.get("IDSIEVE_DEBUG") else logging.INFO
    )

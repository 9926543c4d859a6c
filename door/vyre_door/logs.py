"""The daemon's own log, for operators. Every line is scrubbed, whichever library wrote it."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor

from vyre_kernel.limits import MIB
from vyre_kernel.scrub import Scrubber


class DaemonLog:
    """JSON lines in a file, or plain lines on standard error."""

    def __init__(self, file: Path | None) -> None:
        self.scrubber = Scrubber()
        shared: list[Processor] = [
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
        ]
        structlog.configure(
            processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
            logger_factory=lambda *name: logging.getLogger("vyre"),
            wrapper_class=structlog.stdlib.BoundLogger,
        )
        self._render: Processor = (
            structlog.processors.JSONRenderer()
            if file
            else structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"])
        )
        handler: logging.Handler = logging.StreamHandler(sys.stderr)
        if file:
            handler = RotatingFileHandler(file, maxBytes=10 * MIB, backupCount=2, encoding="utf-8")
        last: list[Processor] = [
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            self._scrub_and_render,
        ]
        handler.setFormatter(
            structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processors=last)
        )
        logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
        logging.getLogger("vyre").setLevel(logging.INFO)
        logging.captureWarnings(True)
        logging.raiseExceptions = False  # On a full disk, lines are lost and nothing else is.

    def _scrub_and_render(self, logger: object, method: str, event: EventDict) -> str:
        clean = {name: self.scrubber.text(str(value)) for name, value in event.items()}
        return str(self._render(logger, method, clean))

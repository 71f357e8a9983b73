"""Whether an undo function that returned has failed. It may as well return the record that it put back.

A failed job's record has an error too, but a person can tell, and a false "undone" would go unseen.
"""

import re
from collections.abc import Mapping
from subprocess import CompletedProcess
from typing import Any

_ERROR_STATUSES = range(400, 600)
_ERROR_FIELD = re.compile(
    r"errors|(?:err|error|failure)[_-]?(?:code|description|messages?|msg|reason|type)?|exception|stderr"
    r"|detail|message|msg|reason",
    re.IGNORECASE,
)
_REPORT_FIELD = re.compile(
    r"ok|success|(?:exit|return|status)?[_-]?code|details|description|messages|status|stdout"
    r"|(?:request|trace)[_-]?id|timestamp",
    re.IGNORECASE,
)


def is_mcp_error(result: object) -> bool:
    """An MCP tool returns its failure, as a dict or a `CallToolResult`."""
    is_model = any(base.__name__ == "CallToolResult" for base in type(result).__mro__)
    fields = vars(result) if is_model else result
    if type(fields) is not dict or "content" not in fields:
        return False
    return fields.get("is_error") is True or fields.get("isError") is True


def reports_failure(outcome: object) -> bool:
    if is_mcp_error(outcome):
        return True
    if isinstance(outcome, Mapping):
        return _is_failed_report(outcome)
    if isinstance(outcome, str):
        return outcome.startswith(("Error: ", "ERROR: "))
    if isinstance(outcome, CompletedProcess):
        return bool(outcome.returncode)
    if hasattr(type(outcome), "raise_for_status"):  # a response of requests, httpx or aiohttp
        return _is_error_status(getattr(outcome, "status_code", None) or getattr(outcome, "status", None))
    return False


def _is_failed_report(report: Mapping[Any, Any]) -> bool:
    errors = [name for name in report if _ERROR_FIELD.fullmatch(str(name))]
    data = (report[name] for name in report if name not in errors and not _REPORT_FIELD.fullmatch(str(name)))
    has_error_status = any(_is_error_status(report.get(name)) for name in ("status_code", "statusCode"))
    said = report.get("ok", report.get("success"))
    if said is False:
        return has_error_status or any(report[name] for name in errors) or all(map(_is_empty, data))
    has_error = has_error_status or any(report.get(name) for name in ("error", "errors"))
    is_error = report.get("status") == "error" and any(report[name] for name in errors)
    return said is None and (has_error or is_error) and all(map(_is_empty, data))


def _is_error_status(status: object) -> bool:
    return isinstance(status, int) and status in _ERROR_STATUSES


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, Mapping | list) and not value)

"""MLflow's failures, in words that say what to do and hold no password."""

import re

from minefire.core.errors import MinefireError, TransientError


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def explained(error: Exception, uri: str) -> MinefireError:
    code = getattr(error, "error_code", "INTERNAL_ERROR")
    if code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"):
        return MinefireError(
            f"MLflow at {without_credentials(uri)} refused the request. Set MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD to an account that may do this."
        )
    may_pass = code in ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")
    cause = str(error).partition("\n")[0]
    if "NewConnectionError" in cause or "NameResolutionError" in cause:
        cause = "nothing answers there. Start the server, or correct MLFLOW_TRACKING_URI."
    return (TransientError if may_pass else MinefireError)(without_credentials(f"MLflow at {uri}: {cause}"))

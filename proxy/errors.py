"""Failures that the caller is told about, in OpenAI's shape."""


class ProxyError(Exception):
    """The message is read by end users: it names the cause and what to change."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.param = status, code, message, param

    def body(self) -> dict[str, object]:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}


def bad_request(message: str, param: str | None = None) -> ProxyError:
    return ProxyError(400, "invalid_request", message, param)

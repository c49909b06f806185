"""What the operator adds to each request for an upstream, and keeps from it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from proxy.upstream.headers import Headers


@dataclass(frozen=True, repr=False)
class Account:
    key: Headers = field(default_factory=list)  # sent with any request that has no credential
    headers: Headers = field(default_factory=list)  # sent with every request, in place of any of the same name
    clean_query: Callable[[str], str] = str  # removes the keys that are not this upstream's
    hides_redirects: bool = False  # a client would follow one with a key that is meant for us

    def added_to(self, headers: Headers) -> Headers:
        if self.key and not any(name in (b"authorization", b"api-key", b"x-api-key") for name, _ in headers):
            headers = [*headers, *self.key]
        if self.headers:
            fixed = dict(self.headers)
            headers = [*(header for header in headers if header[0] not in fixed), *self.headers]
        return headers

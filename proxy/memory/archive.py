"""Reads a file of memories: our own export, or Open WebUI's list."""

import json
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, TypeAdapter, ValidationError

from proxy.errors import bad_request
from proxy.store.memories import Origin


def _plausible(when: datetime) -> datetime:
    if not datetime(1971, 1, 1, tzinfo=UTC) <= when <= datetime(2200, 1, 1, tzinfo=UTC):
        raise ValueError("should be seconds since 1970")
    return when


Time = Annotated[AwareDatetime, AfterValidator(_plausible)] | None


class Said(BaseModel):
    content: str
    source: Annotated[Origin, BeforeValidator(lambda name: name if name in list(Origin) else "import")] = Origin.IMPORT
    created_at: Time = None
    updated_at: Time = None

    def minute(self, now: float) -> int:
        when = self.updated_at or self.created_at
        return int(min(when.timestamp(), now) if when else now) // 60 * 60


class Record(Said, coerce_numbers_to_str=True):
    id: str | None = None
    standing: bool | None = None
    merged_into: str | None = None
    history: list[Said] = []


def read_records(data: bytes) -> list[Record]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise bad_request(f"it is not JSON in UTF-8 or UTF-16 ({error}).") from error
    if isinstance(value, dict) and value.get("has_more"):
        raise bad_request("it is one page of a longer list. Use `contextfold memories export`.")
    if not isinstance(listed := value.get("data") if isinstance(value, dict) else value, list):
        raise bad_request("it is neither an export of contextfold nor Open WebUI's list of memories.")
    try:
        return TypeAdapter(list[Record]).validate_python(listed)
    except ValidationError as error:
        first = error.errors()[0]
        number, *field = first["loc"]
        place = ", ".join((f"memory {int(number) + 1}", *map(str, field[:1])))
        raise bad_request(f"{place}: {first['msg']}.") from error

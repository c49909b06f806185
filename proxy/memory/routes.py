"""/v1/memories."""

from fastapi import APIRouter

from proxy.access.identity import Identities
from proxy.memory.service import Memory


def router(memory: Memory, identities: Identities) -> APIRouter:
    return APIRouter()

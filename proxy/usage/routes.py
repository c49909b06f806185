"""/v1/context, /metrics and /dashboard."""

from fastapi import APIRouter

from proxy.access.identity import Identities
from proxy.usage.service import Usage


def router(usage: Usage, identities: Identities) -> APIRouter:
    return APIRouter()

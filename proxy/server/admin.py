"""Endpoints that delete what is stored."""

from fastapi import APIRouter

from proxy.server.services import Services


def router(services: Services) -> APIRouter:
    return APIRouter()

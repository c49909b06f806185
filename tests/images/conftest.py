import pytest
from support.pictures import Models, Talk


@pytest.fixture
def models(provider):
    return Models(provider)


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
def start_talk(start_proxy, models, api):
    """The proxy's own calls are on, but only for images."""

    def start(model="model", history=(), **settings):
        own = {
            "writer": {"enabled": True, "backoff": 0.01},
            "summaries": {"enabled": False},
            "memory": {"enabled": False},
        }
        talk = Talk(api, start_proxy(**own | settings), model)
        talk.history += history
        return talk

    return start

"""Anyone can make a call fail, so a stranger's failures are not recorded."""

from functools import partial

from proxy.exchange.activity import Activity, Note
from proxy.exchange.exchange import Exchange


def once_accepted(note: Note, exchange: Exchange) -> Note:
    """Holds failures back until the provider has accepted the request that waited for the call."""
    if exchange.report.is_accepted or exchange.caller.has_client_key:
        return note

    def guarded(activity: Activity) -> None:
        if activity.failure and not exchange.report.is_accepted:
            exchange.writes.append(partial(note, activity))
        else:
            note(activity)

    return guarded

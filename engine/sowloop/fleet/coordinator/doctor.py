"""Try the fleet, for `sowloop doctor`."""

from collections.abc import Iterator

from sowloop.fleet.parcels import Parcel, Store
from sowloop.fleet.roster import deserted, workers
from sowloop.model.errors import SowloopError
from sowloop.model.keys import Signer
from sowloop.model.text import count
from sowloop.probe.doctor import Finding
from sowloop.settings.fleet import Fleet
from sowloop.store.project import Project


def try_fleet(project: Project, fleet: Fleet) -> Iterator[Finding]:
    try:
        store, reader = Store(fleet.store), Signer()
        store.receive(store.send(Parcel(b""), reader.public), reader)
    except SowloopError as error:
        yield Finding("fleet", "failed", str(error))
    else:
        yield Finding("fleet", "ok", f"the store {fleet.store} can be written and read")
    try:
        roster = workers(project, fleet)
    except SowloopError as error:
        yield Finding("fleet", "failed", str(error))
        return
    listed = tuple(f"{one.state}: {one.fingerprint} {one.host}".strip() for one in roster)
    if online := sum(one.state == "online" for one in roster):
        yield Finding("fleet", "ok", f"Temporal at {fleet.address} has {count(online, 'worker')} online", "", listed)
    else:
        yield Finding("fleet", "failed", str(deserted(fleet, roster)), "", listed)

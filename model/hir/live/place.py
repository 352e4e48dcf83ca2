"""Where a folder of models keeps its events."""

from pathlib import Path

from hir.live.disk import DiskEvents
from hir.live.events import EventStore
from hir.live.hidden import HiddenCopy
from hir.live.stream import RedisEvents
from hir.options.live import EventSettings
from hir.store import Version


def open_events(version: Version, settings: EventSettings | None = None) -> EventStore:
    """The events of a version's folder. By default, the settings come from the environment."""
    settings = settings or EventSettings.from_environment()
    path = _path(version, settings)
    if settings.redis_url:
        return RedisEvents(settings.redis_url.get_secret_value(), path.stem, settings.trust_redis)
    return DiskEvents(path)


def hidden_copy(version: Version, settings: EventSettings) -> HiddenCopy | None:
    """Only events in Redis need one."""
    return HiddenCopy(_path(version, settings).with_suffix(".hidden.sqlite")) if settings.redis_url else None


def _path(version: Version, settings: EventSettings) -> Path:
    folder = settings.events_folder or version.path.parent / "events"
    return folder / f"{settings.events_name or version.lineage}.sqlite"

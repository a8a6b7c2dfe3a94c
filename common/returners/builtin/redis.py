"""Keep results in Redis, under Salt's keys."""

from typing import Any, NamedTuple

from ...errors import ConfigError
from ...functions.context import Context
from ...output.formats import to_json
from ...output.text import printable
from ..drivers import importing_extra, writing_to
from ..settings import setting, settings_for, stored_fields

_DAY = 86400


class Settings(NamedTuple):
    host: str = "salt"
    port: int = 6379
    unix_socket_path: str | None = None
    db: int = 0
    username: str | None = None
    password: str | None = None
    cluster_mode: bool = False
    cluster__startup_nodes: list[dict[str, str]] | None = None


def returner(context: Context, ret: dict[str, Any]) -> None:
    with importing_extra("redis"):
        from redis.exceptions import RedisClusterException, RedisError

    settings = settings_for(Settings, "redis", context, ret)
    seconds = setting(context.options.get("keep_jobs_seconds", _DAY), float, "keep_jobs_seconds")
    results, latest = f"ret:{ret['jid']}", f"{ret['id']}:{printable(ret['fun'])}"
    address = settings.unix_socket_path or f"{settings.host}:{settings.port}"
    place = "the Redis cluster" if settings.cluster_mode else f"Redis at {address}"
    with writing_to(place, RedisError, RedisClusterException), _connect(settings) as server:
        commands = server.pipeline(transaction=False)
        commands.hset(results, ret["id"], to_json(stored_fields(ret)))
        commands.sadd("minions", ret["id"])
        if (server.get(latest) or b"") < ret["jid"].encode():  # a result from the backlog may not be the latest
            commands.set(latest, ret["jid"])
        if seconds > 0:
            for key in (results, latest):
                commands.pexpire(key, int(seconds * 1000))
        commands.execute()


def _connect(settings: Settings) -> Any:
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.cluster import ClusterNode, RedisCluster
    from redis.retry import Retry

    common: dict[str, Any] = {"username": settings.username, "password": settings.password}
    if not settings.cluster_mode:
        once = Retry(NoBackoff(), 0)  # the backlog does the retrying
        return Redis(
            settings.host, settings.port, settings.db, unix_socket_path=settings.unix_socket_path, retry=once, **common
        )
    nodes = settings.cluster__startup_nodes
    if not nodes or not all(node.get("host") and node.get("port", "").isdecimal() for node in nodes):
        raise ConfigError(
            "With redis.cluster_mode, set redis.cluster.startup_nodes to a list of maps of host and port."
        )
    members = [ClusterNode(node["host"], int(node["port"])) for node in nodes]  # type: ignore[no-untyped-call]
    return RedisCluster(startup_nodes=members, **common)

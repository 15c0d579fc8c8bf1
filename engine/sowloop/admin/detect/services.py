"""Draft `services` for the PostgreSQL and Redis that a job has beside its tests."""

import re

from sowloop.admin.checkout import Checkout
from sowloop.admin.ci import Command, compose
from sowloop.admin.ci.model import Container
from sowloop.admin.ci.shell import UNKNOWN
from sowloop.admin.data import table
from sowloop.admin.detect.found import Detected
from sowloop.core.terms.services import PRESET_PORTS, Preset

# For each preset: its images, the variables that lead to it, and the clients that a project would depend on.
_PRESETS: dict[Preset, tuple[str, str, str]] = {
    "postgres": (
        r"postgres(ql)?(-(?!exporter|meta).*)?|postgis|pgvector|timescaledb.*",
        r"(?i)(\w+_)?(DB|DATABASE|POSTGRES(QL)?|SQLALCHEMY)(_\w+)?=|PG\w+=|\w+=postgres",
        r'psycopg|asyncpg|pg8000|"(pg|postgres|@prisma/client)"|jackc/pgx|lib/pq|sqlx|tokio-postgres|org\.postgresql',
    ),
    "redis": (r"redis(-stack.*|-server)?|valkey", r"(?i)\w*(REDIS|VALKEY)\w*=|\w+=rediss?://", "redis"),
}
_STARTS = re.compile(r"^(?:service|systemctl start) (postgresql|redis)|^(redis)-server")  # on CI's own machine
_IDENTIFIER = re.compile(r"\w[\w-]{0,62}", re.ASCII)
_MANIFESTS = re.compile(
    r"(.*/)?(pyproject\.toml|.*requirements.*|setup\.\w+|Pipfile|package\.json|go\.mod|Cargo\.toml|pom\.xml)"
)


def add(checkout: Checkout, command: Command, earlier: list[Command], found: Detected) -> bool:
    """Add the services of a command's job or, outside CI, those of the compose file. Returns whether there are any."""
    started = ["".join(names) for other in earlier for names in _STARTS.findall(other.line)]
    containers = [*command.job.containers, *(Container(name, name) for name in started)]
    if not (containers or command.job.in_ci):
        containers = [one for one in compose.containers(checkout, command.folder) if _has_client(checkout, one)]
    for container in containers:
        preset = _preset(container)
        if not preset:
            note = f"{command.job.source} starts {container.image.replace(UNKNOWN, '…')}, which has no preset."
            found.notes.append(f"{note} If the tests need it, add it to `services` with a `run` of its own.")
        elif all(service["use"] != preset for service in found.services.values()):
            name = container.name if _IDENTIFIER.fullmatch(container.name) else preset
            found.services[name] = _service(checkout, preset, container, command)
    return any(map(_preset, containers))


def variables_of(found: Detected) -> set[str]:
    """Return the variables that the services set, so that a check need not."""
    return {name for service in found.services.values() for name in table(service, "env")}


def _preset(container: Container) -> Preset | None:
    image = re.split("[:@]", container.image.rpartition("/")[2])[0]
    return next((preset for preset, (images, _, _) in _PRESETS.items() if re.fullmatch(images, image)), None)


def _has_client(checkout: Checkout, container: Container) -> bool:
    preset = _preset(container)
    return bool(preset and any(map(_MANIFESTS.fullmatch, checkout.matching(_PRESETS[preset][2]))))


def _service(checkout: Checkout, preset: Preset, container: Container, command: Command) -> dict[str, object]:
    service: dict[str, object] = {"use": preset}
    given = {name: value for name, value in command.env.items() if re.match(_PRESETS[preset][1], f"{name}={value}")}
    # Any password will do. Where the job runs in a container too, it finds the server by name.
    given |= {name: "postgres" for name, value in given.items() if UNKNOWN in value and "PASS" in name.upper()}
    host = re.compile(rf"(?:(?<=@)|(?<=://)){re.escape(container.name)}(?=[:/]|$)")
    env = {
        name: "127.0.0.1"
        if value == container.name and re.search("HOST|SERVER", name)
        else host.sub("127.0.0.1", value)
        for name, value in given.items()
        if UNKNOWN not in value
    }
    published = re.search(rf"(\d{{4,5}}):{PRESET_PORTS[preset]}\b", " ".join(container.ports))
    by_name = any(value != given[name] for name, value in env.items())
    port = (
        int(published[1]) if published and not by_name and 1024 <= int(published[1]) < 65536 else PRESET_PORTS[preset]
    )
    if port != PRESET_PORTS[preset]:
        service["port"] = port
    if preset == "postgres":
        for key, variable in (("user", "POSTGRES_USER"), ("database", "POSTGRES_DB")):
            value = container.env.get(variable, "")
            service |= {key: value} if _IDENTIFIER.fullmatch(value) and value != service.get("user", "postgres") else {}
        # The preset's own URL wins over the project's .env, and so must name the same driver.
        driver = re.match(r"postgresql\+\w+", compose.read_dotenv(checkout, command.folder).get("DATABASE_URL", ""))
        user = service.get("user", "postgres")
        if driver:
            env.setdefault("DATABASE_URL", f"{driver[0]}://{user}@127.0.0.1:{port}/{service.get('database', user)}")
    return service | ({"env": env} if env else {})

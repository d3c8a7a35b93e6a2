"""Where the server listens. Light to import: the CLI checks this before anything starts."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from ..biometrics.errors import SettingError

DEFAULT_PORT = 8000
REQUESTS_A_MINUTE = 30_000


@dataclass(frozen=True)
class Listening:
    port: int = DEFAULT_PORT  # 0: any that is free
    host: str = "127.0.0.1"
    certificate: str | None = None  # PEM files, for TLS
    key: str | None = None
    proxies: tuple[str, ...] = ()  # addresses or networks whose word on a client is believed
    rate: int = REQUESTS_A_MINUTE  # of each account

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise SettingError("TLS takes a certificate as well as its key")
        if any(network.prefixlen < 8 for network in self.networks):
            raise SettingError("name the proxy's own address or network, and not everyone's")
        if not (is_loopback(self.host) or self.certificate or self.proxies):
            problem = f"on {self.host} passwords and samples would cross the network in the clear"
            raise SettingError(problem, "needs_tls")

    @property
    def networks(self) -> list[IPv4Network | IPv6Network]:
        try:
            return [ip_network(proxy, strict=False) for proxy in self.proxies]
        except ValueError as error:
            raise SettingError(f"a proxy is named by its address: {error}") from None

    def url(self, port: int) -> str:
        host = "localhost" if self.host in ("0.0.0.0", "::") else self.host
        return f"http{'s' * bool(self.certificate)}://{f'[{host}]' if ':' in host else host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""When the certificates in use expire."""

import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from temporalio.service import TLSConfig

from temporal_ops.errors import OpsError


def of_files(files: Sequence[Path]) -> dict[str, float]:
    return {str(file): min(_expiries(str(file), file.read_bytes())) for file in files}


def of_connection(options: Mapping[str, Any]) -> dict[str, float]:
    """The client's certificate and CA in these `Client.connect` options, and the one that the frontend serves."""
    if not (tls := options.get("tls")):
        return {}
    held = {"client": tls.client_cert, "ca": tls.server_root_ca_cert} if isinstance(tls, TLSConfig) else {}
    frontend = urlsplit(f"//{options['target_host']}")
    try:
        held["frontend"] = ssl.get_server_certificate(
            (frontend.hostname or "", frontend.port or 443), timeout=10
        ).encode()
    except OSError:
        # A frontend that is down has its own alert, and must not hide the other certificates.
        held["frontend"] = None
    # A CA bundle keeps the old authority beside the new one during a change, and works while either is valid.
    return {name: (max if name == "ca" else min)(_expiries(name, pem)) for name, pem in held.items() if pem}


def _expiries(name: str, pem: bytes) -> list[float]:
    try:
        return [each.not_valid_after_utc.timestamp() for each in x509.load_pem_x509_certificates(pem)]
    except ValueError:
        raise OpsError(f"{name} holds no PEM certificate") from None

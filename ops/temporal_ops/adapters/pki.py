"""A cluster's own certificate authority, and the certificates that it signs. Everything is PEM text."""

import hashlib
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFETIME = timedelta(days=20 * 365)
LEAF_LIFETIME = timedelta(days=365)
# A machine whose clock is a little behind must accept a new certificate too.
_CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class KeyPair:
    certificate: str
    key: str = field(repr=False)


def new_authority(name: str, lifetime: timedelta = AUTHORITY_LIFETIME) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(name, key, lifetime)
        .issuer_name(_subject(name))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    return _as_pem(certificate, key)


def issue(authority: KeyPair, name: str, hosts: Collection[str] = (), lifetime: timedelta = LEAF_LIFETIME) -> KeyPair:
    """A certificate for `hosts` (DNS names or addresses), good for serving and for calling, as Temporal does both."""
    issuer = x509.load_pem_x509_certificate(authority.certificate.encode())
    issuer_key = serialization.load_pem_private_key(authority.key.encode(), password=None)
    assert isinstance(issuer_key, ec.EllipticCurvePrivateKey), "authorities come from new_authority"
    key = ec.generate_private_key(ec.SECP256R1())
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    draft = (
        _draft(name, key, lifetime)
        .issuer_name(issuer.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
    )
    if hosts:
        draft = draft.add_extension(x509.SubjectAlternativeName(map(_host_name, dict.fromkeys(hosts))), critical=False)
    return _as_pem(draft.sign(issuer_key, hashes.SHA256()), key)


def renewal_reason(
    certificate: str, authority_certificate: str, hosts: Collection[str] = (), now: datetime | None = None
) -> str | None:
    """Why a certificate needs renewal, or None if it does not. It is due after two thirds of its life."""
    leaf = x509.load_pem_x509_certificate(certificate.encode())
    issuer = x509.load_pem_x509_certificate(authority_certificate.encode())
    signed_by = [each.value for each in leaf.extensions if isinstance(each.value, x509.AuthorityKeyIdentifier)]
    if [each.key_identifier for each in signed_by] != [_key_id(issuer)]:
        return "another authority signed it"
    named = [
        name for each in leaf.extensions if isinstance(each.value, x509.SubjectAlternativeName) for name in each.value
    ]
    if missing := [host for host in hosts if _host_name(host) not in named]:
        return f"it does not name {', '.join(missing)}"
    begins, ends = leaf.not_valid_before_utc, leaf.not_valid_after_utc
    if (now or datetime.now(UTC)) >= ends - (ends - begins) / 3:
        return f"it is valid only until {ends:%Y-%m-%d}"
    return None


def fingerprint(certificate: str) -> str:
    return hashlib.sha256(certificate.encode()).hexdigest()


def _key_id(authority: x509.Certificate) -> bytes:
    return x509.SubjectKeyIdentifier.from_public_key(authority.public_key()).digest


def _subject(name: str) -> x509.Name:
    # X.509 allows a common name 64 bytes. Peers check the alternative names, so a shortened one does no harm.
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name.encode()[:64].decode(errors="ignore"))])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _draft(name: str, key: ec.EllipticCurvePrivateKey, lifetime: timedelta) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _as_pem(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> KeyPair:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return KeyPair(certificate.public_bytes(pem).decode(), private.decode())

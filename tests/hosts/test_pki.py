import ipaddress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509 import verification

from temporal_ops.adapters import pki

AUTHORITY = pki.new_authority("shop CA")
HOSTS = ["shop.temporal", "10.0.0.7"]
LEAF = pki.issue(AUTHORITY, "one", HOSTS)


def load(pair):
    return x509.load_pem_x509_certificate(pair.certificate.encode())


def test_a_leaf_is_good_for_serving_each_host_and_for_calling():
    policy = verification.PolicyBuilder().store(verification.Store([load(AUTHORITY)]))
    chain = [load(LEAF), load(AUTHORITY)]
    for host in (x509.DNSName(HOSTS[0]), x509.IPAddress(ipaddress.ip_address(HOSTS[1]))):
        assert policy.build_server_verifier(host).verify(load(LEAF), []) == chain
    assert policy.build_client_verifier().verify(load(LEAF), []).chain == chain
    with pytest.raises(verification.VerificationError):
        policy.build_server_verifier(x509.DNSName("other.temporal")).verify(load(LEAF), [])


@pytest.mark.parametrize(("days", "due"), [(0, False), (240, False), (245, True), (400, True)])
def test_renewal_is_due_after_two_thirds_of_the_lifetime(days, due):
    then = datetime.now(UTC) + timedelta(days=days)
    assert bool(pki.renewal_reason(LEAF.certificate, AUTHORITY.certificate, HOSTS, then)) is due


def test_a_new_address_or_authority_needs_a_new_certificate():
    assert pki.renewal_reason(LEAF.certificate, AUTHORITY.certificate, ["10.0.0.8"]) == "it does not name 10.0.0.8"
    namesake = pki.new_authority("shop CA")
    assert pki.renewal_reason(LEAF.certificate, namesake.certificate) == "another authority signed it"


def test_a_pair_does_not_print_its_key():
    assert "PRIVATE" not in repr(LEAF)

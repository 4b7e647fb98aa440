"""A real PostgreSQL that takes only TLS connections."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agentshelf import ShelfError, open_workspace
from tests.cluster import ADMIN, Cluster

PEM = serialization.Encoding.PEM


def certify(folder, name, issuer=None):
    """Write NAME.crt and NAME.key, and return the subject and the key. With no issuer, it is an authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(PEM))
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    (folder / f"{name}.key").chmod(0o600)
    return subject, key


@pytest.fixture(scope="module")
def server(postgres_installed):
    """Its certificate is for `localhost`, and signed by `authority.crt`. The user `holder` needs a certificate."""
    with Cluster(fsync="off", shared_buffers="16MB") as cluster:
        authority = certify(cluster.folder, "authority")
        certify(cluster.folder, "stranger")
        certify(cluster.folder, "localhost", authority)
        certify(cluster.folder, "holder", authority)
        if cluster.user:
            shutil.chown(cluster.folder / "localhost.key", cluster.user["user"])
        cluster.sql("CREATE ROLE holder LOGIN SUPERUSER")
        cluster.secure_url = cluster.new_database().replace("127.0.0.1", "localhost")
        cluster.stop("fast")
        with (cluster.data / "postgresql.conf").open("a") as settings:
            settings.write("ssl = on\nssl_ca_file = '../authority.crt'\nssl_min_protocol_version = 'TLSv1.3'\n")
            settings.write("ssl_cert_file = '../localhost.crt'\nssl_key_file = '../localhost.key'\n")
        rules = f"hostssl all {ADMIN} 127.0.0.1/32 trust\nhostssl all holder 127.0.0.1/32 cert\n"
        (cluster.data / "pg_hba.conf").write_text(rules)
        cluster.start()
        yield cluster


@pytest.fixture(autouse=True)
def _system_trusts_the_authority(server, monkeypatch, tmp_path):
    monkeypatch.chdir(server.folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(server.folder / "authority.crt"))


async def write_and_read(url):
    async with open_workspace(store=url) as workspace:
        await workspace.write_file("log.md", "sent\n", append=True)
        return (await workspace.read_file("log.md")).text


async def refusal(url):
    with pytest.raises(ShelfError) as caught:
        await write_and_read(url)
    assert caught.value.code == "storage"
    return caught.value.message


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require",
        "sslmode=verify-full&sslrootcert=authority.crt",
        "sslmode=verify-full&sslrootcert=system",
        "sslrootcert=system",
    ],
)
async def test_a_store_works_over_tls(server, options):
    assert "sent" in await write_and_read(f"{server.secure_url}?{options}")


@pytest.mark.parametrize("options", ["sslmode=verify-full&sslrootcert=authority.crt", "sslrootcert=system"])
async def test_a_certificate_for_another_host_is_refused(server, options):
    url = server.secure_url.replace("localhost", "127.0.0.1")
    assert "IP address mismatch" in await refusal(f"{url}?{options}")


async def test_a_certificate_from_another_authority_is_refused(server, monkeypatch):
    url = server.secure_url
    assert "certificate was not accepted" in await refusal(f"{url}?sslmode=verify-full&sslrootcert=stranger.crt")
    monkeypatch.setenv("SSL_CERT_FILE", "stranger.crt")
    assert "certificate was not accepted" in await refusal(f"{url}?sslrootcert=system")
    monkeypatch.setenv("PGSSLROOTCERT", "system")
    assert "certificate was not accepted" in await refusal(url)


@pytest.mark.parametrize("mode", ["allow", "prefer", "require", "verify-ca"])
async def test_the_systems_authorities_are_no_use_without_the_host_name(server, mode):
    assert "only with sslmode=verify-full" in await refusal(f"{server.secure_url}?sslrootcert=system&sslmode={mode}")


async def test_the_other_tls_options_hold_beside_the_systems_authorities(server):
    url = f"{server.secure_url}?sslrootcert=system"
    as_holder = url.replace(f"//{ADMIN}@", "//holder@")
    assert "sent" in await write_and_read(f"{as_holder}&sslcert=holder.crt&sslkey=holder.key")
    assert "does not let this user in" in await refusal(as_holder)
    assert "a file cannot be read" in await refusal(f"{as_holder}&sslcert=absent.crt")
    assert "No TLS connection" in await refusal(f"{url}&ssl_max_protocol_version=TLSv1.2")
    assert "not understood" in await refusal(f"{url}&ssl_min_protocol_version=9")


async def test_a_server_that_needs_tls_is_not_said_to_refuse_the_password(server):
    assert "Check the user and sslmode" in await refusal(f"{server.secure_url}?sslmode=disable")


async def test_the_systems_authorities_never_fall_back_to_no_tls(url):
    assert "No TLS connection" in await refusal(f"{url}?sslrootcert=system")

"""`sslrootcert=system`, which libpq has and asyncpg lacks: trust the certificate authorities that the system trusts."""

import os
import ssl
from urllib.parse import parse_qsl, urlsplit

from agentshelf.errors import ShelfError

# The variable that stands in for each option that a URL leaves out.
_VARIABLES = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "sslcrl": "PGSSLCRL",
    "ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION",
    "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
}


def system_context(url: str) -> ssl.SSLContext | None:
    """The TLS settings for a URL with `sslrootcert=system`. None for any other URL, which asyncpg handles itself."""
    options = {name: os.environ[variable] for name, variable in _VARIABLES.items() if os.environ.get(variable)}
    options.update(parse_qsl(urlsplit(url).query))
    mode = options.get("sslmode", "verify-full")
    if options.get("sslrootcert") != "system" or mode == "disable":
        return None
    # Anyone can get a certificate from a public authority, so only the host name in it proves something.
    if mode != "verify-full":
        raise ShelfError("storage", "sslrootcert=system works only with sslmode=verify-full. Set that in the URL.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    context.set_alpn_protocols(["postgresql"])
    if "sslcert" in options:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(options["sslcert"], options.get("sslkey"), lambda: options.get("sslpassword", ""))
    if "sslcrl" in options:
        context.load_verify_locations(options["sslcrl"])
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    if "ssl_min_protocol_version" in options:
        context.minimum_version = _version(options["ssl_min_protocol_version"])
    if "ssl_max_protocol_version" in options:
        context.maximum_version = _version(options["ssl_max_protocol_version"])
    return context


def _version(name: str) -> ssl.TLSVersion:
    """The version that libpq spells like `TLSv1.3`."""
    try:
        return ssl.TLSVersion[name.replace(".", "_")]
    except KeyError:
        raise ValueError("There is no such version of TLS.") from None

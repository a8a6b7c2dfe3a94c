"""How Trona checks the servers that it reaches over TLS."""

import ssl


def client_context(ca_file: str | None = None) -> ssl.SSLContext:
    """Checks the server's certificate and name against the CAs in `ca_file`, or else against the system's."""
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 turned this on. It refuses a CA without keyUsage, which is what plain `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context

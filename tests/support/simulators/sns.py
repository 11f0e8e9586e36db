"""Signs messages as Amazon SNS does, with a key made for the test run."""

from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

_UNSIGNED = ("Signature", "SignatureVersion", "SigningCertURL", "UnsubscribeURL")


@cache
def private_key(owner):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@cache
def certificate():
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "sns.amazonaws.com")])
    now, key = datetime.now(UTC), private_key("sns")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def signed(envelope, owner="sns"):
    fields = sorted(name for name, value in envelope.items() if name not in _UNSIGNED and value is not None)
    text = "".join(f"{name}\n{envelope[name]}\n" for name in fields).encode(errors="replace")
    algorithm = hashes.SHA1() if envelope["SignatureVersion"] == "1" else hashes.SHA256()
    signature = private_key(owner).sign(text, padding.PKCS1v15(), algorithm)
    return envelope | {"Signature": b64encode(signature).decode()}

import email
import email.policy
from dataclasses import replace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bridge.basics.addresses import Mailbox
from bridge.basics.mail import Attachment
from bridge.providers import mime
from tests.providers.samples import DATE, NOTE

HEADERS = ["From", "To", "Subject", "Date", "Message-ID", "MIME-Version", "Content-Type"]
TRAPS = ["=?utf-8?q?a=0D=0AX:_y?=", "=?", "?=", '"', "\\", " ", ".", "=", ",", ";", "領収書" * 30, "x" * 400]
quick = settings(max_examples=120)


def texts(characters, *traps):
    return st.lists(st.text(characters, max_size=8) | st.sampled_from([*TRAPS, *traps]), max_size=5).map(
        "".join
    )


anything = texts(st.characters(codec="utf-8"), "\r\n", "\r", "\n.\n", " \n", "\r\nBcc: eve@example.com")
visible = texts(st.characters(categories=["L", "M", "N", "P", "S"]))
names = visible.map(lambda text: " ".join(text[:120].split())).filter(bool)


def written(mail):
    return mime.write(mail, correlation="c0ffee", date=DATE)


def parsed(mail):
    return email.message_from_bytes(written(mail), policy=email.policy.default)


@quick
@given(subject=anything, name=names, text=anything, html=anything, content=st.binary(max_size=200))
@example(subject=" ", name="a", text="x" * 76, html="", content=b"")
def test_any_mail_is_legal_on_the_wire_and_reads_back_the_same(subject, name, text, html, content):
    files = (Attachment(f"a{name}.bin", "application/pdf", content),) if len(content) % 2 else ()
    mail = replace(NOTE, sender=Mailbox("a@acme.example", name), subject=subject, attachments=files)
    mail = replace(mail, text=text, html=html)

    *lines, after_the_last = written(mail).split(b"\r\n")

    assert mime.read(written(mail)) == mail
    assert after_the_last == b""
    assert all(
        len(line) <= 998 and line.isascii() and line.decode().isprintable() for line in map(untabbed, lines)
    )


def untabbed(line):
    return line.replace(b"\t", b" ")


@quick
@given(subject=anything, name=names)
def test_a_real_parser_reads_any_subject_and_name_intact_and_finds_no_extra_header(subject, name):
    file = Attachment(f"a{name}.pdf", "application/pdf", b"%PDF")

    message = parsed(
        replace(NOTE, sender=Mailbox("a@acme.example", name), subject=subject, attachments=(file,))
    )

    assert message.keys() == HEADERS
    assert message["Subject"] == subject
    assert [(box.display_name, box.addr_spec) for box in message["From"].addresses] == [
        (name, "a@acme.example")
    ]
    assert [part.get_filename() for part in message.iter_attachments()] == [file.name]


def test_a_line_break_in_an_address_or_content_type_adds_no_header():
    file = Attachment("a.txt", "text/plain\r\nX-Evil: 1", b"a")

    message = parsed(replace(NOTE, to="ada@example.com\r\nX-Evil: 1", attachments=(file,)))

    assert [part["X-Evil"] for part in message.walk()] == [None, None, None]


def test_the_message_id_is_the_correlation_id_at_the_senders_domain():
    assert mime.envelope(written(NOTE)) == ("hello@acme.example", "ada@example.com", "c0ffee@acme.example")

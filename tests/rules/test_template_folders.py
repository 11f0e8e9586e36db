import pytest

TRANSLATED = {
    "subject.de.txt": "Notiz",
    "body.de.txt": "Hallo",
    "body.de-AT.txt": "Servus",
    "body.pt_BR.txt": "Oi",
}


@pytest.mark.parametrize(
    ("locale", "subject", "text"),
    [
        ("de-AT", "Notiz", "Servus"),
        ("DE_at", "Notiz", "Servus"),
        ("de-CH", "Notiz", "Hallo"),
        ("pt-BR", "Note", "Oi"),
        ("pt", "Note", "Hello"),
        ("fr", "Note", "Hello"),
        (None, "Note", "Hello"),
    ],
)
def test_a_translation_falls_back_from_region_to_language_to_default(one_route, locale, subject, text):
    email = one_route(files=TRANSLATED).draft(locale=locale).email

    assert (email.subject, email.text.strip()) == (subject, text)


def test_the_configured_locale_picks_the_translation_for_a_reader_without_one(one_route):
    assert one_route(mail='locale = "de"', files=TRANSLATED).text() == "Hallo"


def test_the_two_bodies_are_never_in_different_languages(one_route):
    route = one_route(files={"body.html": "<p>Hello</p>", "body.de.html": "<p>Hallo</p>"})

    assert route.text(locale="de") == "Hallo"


def test_a_text_part_is_made_from_html_and_keeps_its_links(one_route):
    html = '<style>p{color:red}</style><p>Fish &amp; chips: <a href="https://example.com/a">order</a></p>'

    text = one_route(body=None, files={"body.html": html}).text()

    assert text.startswith("Fish & chips:")
    assert "https://example.com/a" in text


def test_css_is_inlined_and_media_queries_are_kept(one_route):
    html = "<style>p{color:red}@media (max-width:9px){p{color:blue}}</style><p>Hello</p>"

    inlined = one_route(files={"body.html": html}).draft().email.html

    assert '<p style="color: red;">' in inlined
    assert "@media (max-width:9px)" in inlined


def test_files_with_a_bom_and_crlf_render_like_any_other(one_route):
    files = {"subject.txt": "\ufeffGrüße\r\n", "body.txt": "\ufeff{% if true %}\r\nA\r\nB\r\n{% endif %}\r\n"}

    email = one_route(files=files).draft().email

    assert (email.subject, email.text) == ("Grüße", "A\nB\n")


@pytest.mark.parametrize(("file", "problem"), [("subject.txt", "subject is empty"), ("body.txt", "is empty")])
def test_a_mail_that_comes_out_empty_is_held(one_route, file, problem):
    draft = one_route(files={file: " {{ data.a }} "}).draft(a=None)

    assert draft.state == "held"
    assert problem in draft.detail


def test_an_error_in_a_shared_file_names_that_file(one_route):
    route = one_route(
        body='{% include "shared/footer.txt" %}', files={"shared/footer.txt": "\n{{ brand.city }}"}
    )

    assert "shared/footer.txt, line 2: brand.city is missing" in route.draft().detail

"""Where a request is from: its web page, and its address. And where the server says that it is."""

import pytest
from starlette.requests import Request

from agentshelf.config import load_config
from agentshelf.config.origins import read_public_url
from agentshelf.errors import UsageError
from agentshelf.server.http.strangers import address_of
from tests.server.wire import Caller, Process


async def test_an_allowed_origin_may_call_and_read_the_answers(shelf):
    shelf.configure("allowed_origins: [HTTPS://App.example:443/, 'http://localhost:6274']")
    web = await shelf.web(public_url="https://shelf.example")
    caller, nobody = Caller(shelf, web.url, await web.token("ann")), Caller(shelf, web.url)
    for origin in ("https://app.example", "http://localhost:6274"):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a"}
        answers = [
            await nobody.http.options("/mcp", headers=asking),
            await caller.post(Origin=origin),
            await nobody.post(Origin=origin),
        ]
        assert [answer.status_code for answer in answers] == [200, 200, 401]
        assert {answer.headers["access-control-allow-origin"] for answer in answers} == {origin}
        assert "WWW-Authenticate" in answers[2].headers["access-control-expose-headers"]
    assert await caller.status(Origin="https://shelf.example") == 200
    for origin in ("https://app.example.org", "http://app.example", "http://localhost:1", "https://claude.ai", "null"):
        refused = await caller.post(Origin=origin)
        assert (refused.status_code, refused.headers.get("access-control-allow-origin")) == (403, None)


async def test_hosted_clients_are_allowed_by_default_only_with_a_public_url(shelf):
    for web, status in ((await shelf.web(), 403), (await shelf.web(public_url="https://shelf.example"), 200)):
        assert await Caller(shelf, web.url, await web.token("ann")).status(Origin="https://claude.ai") == status


def test_addresses_in_the_settings_are_checked():
    for given in ("https://Shelf.example", "https://shelf.example:443/", "https://shelf.example/mcp/"):
        assert read_public_url(given) == "https://shelf.example"
    assert read_public_url("http://[::1]:8000") == "http://[::1]:8000"
    assert read_public_url("https://bücher.example") == "https://xn--bcher-kva.example"
    wrong = ["", "shelf.example", "http://shelf.example", "https://a/shelf", "https://a?b", "https://u:p@a"]
    for given in (*wrong, 'https://a"b', "https://a:port", "https://a..b"):
        with pytest.raises(UsageError, match="public URL"):
            load_config({"public_url": given}, {})
    for given in ("*", "https://*.example", "example.com", "https://example.com/app", "null"):
        with pytest.raises(UsageError, match="An origin is"):
            load_config({"allowed_origins": [given]}, {})


async def test_the_public_url_comes_from_the_flag_the_variable_or_the_config_and_never_goes_with_no_auth(shelf):
    shelf.configure("public_url: https://config.example")
    server = await Process.http(shelf)
    assert "https://config.example/" in (await Caller(shelf, server.url).post()).headers["www-authenticate"]
    shelf.env["AGENTSHELF_PUBLIC_URL"] = "https://variable.example"
    for flags, name in (([], "variable"), (["--public-url", "https://flag.example"], "flag")):
        refused = shelf.run("serve", "--http", "--no-auth", "--port", "0", *flags, status=2)
        assert f"--no-auth would open the files to all who can reach https://{name}.example." in refused.err


def test_only_a_peer_with_no_public_address_is_believed_about_whom_it_forwards():
    for peer, forwarded, expected in [
        ("127.0.0.1", [], "127.0.0.1"),
        ("172.18.0.2", ["198.51.100.1, 198.51.100.2"], "198.51.100.2"),
        ("::ffff:10.0.0.1", ["198.51.100.1", "2001:db8:1:2:3:4:5:6"], "2001:db8:1:2::/64"),
        ("10.0.0.1", ["nonsense"], "10.0.0.1"),
        ("1.2.3.4", ["198.51.100.1"], "1.2.3.4"),
    ]:
        headers = [(b"x-forwarded-for", value.encode()) for value in forwarded]
        assert address_of(Request({"type": "http", "client": (peer, 1), "headers": headers})) == expected

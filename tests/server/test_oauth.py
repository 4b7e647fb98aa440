"""Signing in by OAuth, step by step."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from agentshelf.config import load_config
from agentshelf.storage import grants, tokens
from tests.rig import Web
from tests.server.signing_in import CALLBACK, PUBLIC_URL, App, error_of, links_in, query_of
from tests.server.wire import ENVELOPE, LISTEN_HEADERS, Caller, call, head_of, request

INVALID_GRANT = (400, "invalid_grant")


@pytest.fixture
async def web(shelf):
    return await shelf.web(public_url=PUBLIC_URL)


@pytest.fixture
async def app(shelf, web):
    app = App(shelf, web.url)
    await app.register()
    return app


@pytest.fixture
async def token(web):
    return await web.token("ann")


async def another_server(shelf, **auth):
    return await shelf.stack.enter_async_context(Web.serving(load_config(shelf.config, shelf.env), **auth))


async def twin_of(app, shelf, **auth):
    """The same client, talking to another server of the same store."""
    twin = App(shelf, (await another_server(shelf, **auth)).url)
    twin.credentials = app.credentials
    return twin


async def test_a_refusal_leads_to_both_documents(shelf, app):
    for route in ("/mcp", "/sse"):
        path = f"/.well-known/oauth-protected-resource{route}"
        refused = await app.http.post(route)
        assert refused.headers["www-authenticate"] == f'Bearer resource_metadata="{PUBLIC_URL}{path}"'
        document = (await app.http.get(path, headers={"Host": "forged.example"})).json()
        assert (document["resource"], document["authorization_servers"]) == (PUBLIC_URL + route, [PUBLIC_URL])
    refused = await app.http.post("/mcp", headers={"Authorization": "Bearer wrong"})
    assert refused.headers["www-authenticate"].startswith('Bearer error="invalid_token", resource_metadata="https:')
    server = (await app.http.get("/.well-known/oauth-authorization-server")).json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (PUBLIC_URL, ["S256"])
    # That would have the server fetch from an address that a client names.
    assert "client_id_metadata_document_supported" not in server

    without = App(shelf, (await shelf.web()).url)
    assert (await without.http.get("/.well-known/oauth-authorization-server")).status_code == 404
    assert (await without.register()).status_code == 404


@pytest.mark.both_stores
async def test_a_grant_acts_as_the_tokens_agent_on_any_replica_and_only_hashes_are_kept(shelf, web, app, token):
    other = await twin_of(app, shelf, public_url=PUBLIC_URL)
    sent_back = await app.consent(f" {token}\n", scope="anything")
    address = sent_back.headers["location"]
    code = query_of(address)["code"]
    assert (sent_back.status_code, address.partition("?")[0]) == (303, CALLBACK)
    assert query_of(address) == {"code": code, "state": "a b&c\n", "iss": PUBLIC_URL}
    assert len(await tokens.listed(web.store.database)) == 1

    answer = await other.redeem(code, resource="HTTPS://SHELF.example:443/mcp/")
    first = answer.json()
    assert (answer.headers["cache-control"], first["expires_in"]) == ("no-store", 3600)
    caller, stateless = Caller(shelf, web.url, first["access_token"]), call("write_file", path="b.md", content="x")
    stateless["params"]["_meta"] = ENVELOPE
    await caller.post(stateless, **LISTEN_HEADERS | {"Mcp-Method": "tools/call", "Mcp-Name": "write_file"})
    await caller.post(call("write_file", path="a.md", content="x"))
    changes = json.loads(shelf.run("log", "--json").out)
    assert [(change["author"], change["client"]) for change in changes] == [("ann", "Notes")] * 2

    second = (await app.refresh(first, scope="anything")).json()
    third = (await other.refresh(second)).json()
    assert [await app.status(each) for each in (first, second, third)] == [401, 200, 200]
    kept = str(await web.store.database.fetch("SELECT * FROM grants"))
    secrets = [token, code, *(each[kind] for each in (first, third) for kind in ("access_token", "refresh_token"))]
    random_parts = [part for secret in secrets for part in secret.split(".") if len(part) >= 43]
    assert (len(random_parts), [part for part in random_parts if part in kept]) == (8, [])
    assert tokens.hash_of(third["refresh_token"]) in kept

    shelf.run("backup", shelf.root / "copy.db")
    copy = Web.serving(load_config({"store": str(shelf.root / "copy.db")}, {}), public_url=PUBLIC_URL)
    restored = App(shelf, (await shelf.stack.enter_async_context(copy)).url)
    restored.credentials = app.credentials
    assert await restored.status((await restored.refresh(third)).json()) == 200


async def test_a_code_needs_its_verifier_client_address_and_resource(shelf, web, app, token):
    thief = App(shelf, web.url)
    await thief.register()
    code = await app.code(token)
    assert error_of(await thief.redeem(code)) == INVALID_GRANT
    assert error_of(await app.redeem(code, code_verifier="x" * 43)) == INVALID_GRANT
    assert error_of(await app.redeem(code, code_verifier=None)) == (400, "invalid_request")
    assert error_of(await app.redeem(code, resource="https://other.example/mcp")) == (400, "invalid_target")
    assert error_of(await app.redeem(code, client_id="unknown")) == (401, "invalid_client")
    assert error_of(await app.redeem(code, grant_type="password")) == (400, "unsupported_grant_type")
    assert error_of(await app.redeem([code, code])) == (400, "invalid_request")
    assert error_of(await app.redeem("x" * 40_000)) == (413, "invalid_request")
    for address in (f"{CALLBACK}/more", "https://other.example/callback", "no address"):
        assert error_of(await app.redeem(code, redirect_uri=address)) == INVALID_GRANT
    for wrong in (code + "x", token, "shelf_code.\0.x", "shelf_code.森.x"):
        assert error_of(await app.redeem(wrong)) == INVALID_GRANT

    granted = (await app.redeem(code)).json()
    # No secret stands in for one of another kind, and nor does a grant beget another.
    assert error_of(await app.refresh({"refresh_token": granted["access_token"]})) == INVALID_GRANT
    assert error_of(await thief.refresh(granted)) == INVALID_GRANT
    for secret in (code, granted["refresh_token"]):
        assert await app.status({"access_token": secret}) == 401
    assert (await app.consent(granted["access_token"])).status_code == 403
    # Whoever has only read the code in a browser's history cannot end the grant.
    assert error_of(await app.redeem(code, code_verifier="x" * 43)) == INVALID_GRANT
    assert await app.status(granted) == 200
    assert error_of(await app.redeem(code)) == INVALID_GRANT
    assert await app.status(granted) == 401


@pytest.mark.both_stores
async def test_a_refresh_token_that_is_used_twice_revokes_its_grant_even_in_a_race(shelf, app, token):
    first = await app.sign_in(token)
    latest = (await app.refresh((await app.refresh(first)).json())).json()
    assert error_of(await app.refresh(first)) == INVALID_GRANT
    assert (await app.status(latest), error_of(await app.refresh(latest))) == (401, INVALID_GRANT)

    replicas = [app, await twin_of(app, shelf, public_url=PUBLIC_URL)] * 3
    code, granted = await app.code(token), await app.sign_in(token)
    for racing in ([each.redeem(code) for each in replicas], [each.refresh(granted) for each in replicas]):
        (winner,) = [answer.json() for answer in await asyncio.gather(*racing) if answer.status_code == 200]
        assert await app.status(winner) == 401


async def test_malformed_requests_are_refused_plainly(app):
    bodies = [b"", b"\xff%ff%00=\0", b"[" * 9000, b'{"client_name": "\\ud800"}', b"client_id=%ED%A0%80&request=%00"]
    for path in ("/register", "/consent", "/token", "/revoke"):
        media_type = "application/json" if path == "/register" else "application/x-www-form-urlencoded"
        for body in bodies:
            headers = {"Content-Type": media_type, "Authorization": b"Basic \xff"}
            assert (await app.http.post(path, content=body, headers=headers)).status_code in (400, 401), (path, body)
        assert (await app.http.post(path, files={"a": b"b"})).status_code == 415


async def test_a_client_with_a_secret_must_show_it(app, token):
    await app.register(token_endpoint_auth_method=None)
    code = await app.code(token)
    for secret in (None, "wrong"):
        assert error_of(await app.redeem(code, client_secret=secret)) == (401, "invalid_client")
    assert (await app.redeem(code)).status_code == 200

    await app.register(token_endpoint_auth_method="client_secret_basic")
    code = await app.code(token)
    app.http.auth, app.credentials = tuple(app.credentials.values()), {}
    assert (await app.redeem(code)).status_code == 200


async def test_only_a_safe_address_is_registered_and_only_a_registered_one_is_used(app, token):
    unsafe = ["http://client.example/", "javascript:alert(1)", "app://back", f"{CALLBACK}#", "https://a@b.example/"]
    for address in (*unsafe, "http://localhost.example/", CALLBACK + "x" * 2000):
        assert error_of(await app.register(redirect_uris=[CALLBACK, address])) == (400, "invalid_redirect_uri")
    assert error_of(await app.register(redirect_uris=[])) == (400, "invalid_client_metadata")
    assert error_of(await app.register(redirect_uris=None)) == (400, "invalid_redirect_uri")

    await app.register(redirect_uris=[f"{CALLBACK}?a=", "http://127.0.0.1:1/back", "http://localhost"])
    for address in (None, CALLBACK, "https://client.example:1/callback?a=", "http://127.0.0.1:1/other", "x"):
        page = await app.page(redirect_uri=address)
        assert (page.status_code, links_in(page)) == (400, [])
    for address in (f"{CALLBACK}?a=", "http://127.0.0.1:2/back", "http://localhost"):
        assert (await app.consent(token, redirect_uri=address)).headers["location"].startswith(address)

    payload, signature = app.credentials["client_id"].split(".")
    for forged in (f"{payload}A.{signature}", payload, "森.森", "https://client.example/metadata.json", None):
        assert (await app.page(client_id=forged, redirect_uri="http://localhost")).status_code == 400


async def test_a_mistaken_request_redirects_nobody_but_offers_the_way_back(app):
    for changed, error in [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": f"{PUBLIC_URL}/other"}, "invalid_target"),
    ]:
        page = await app.page(**changed)
        (told,) = map(query_of, links_in(page))
        assert (page.status_code, told["error"], told["iss"], "<form" in page.text) == (400, error, PUBLIC_URL, False)


async def test_the_page_names_the_client_as_text_and_never_repeats_a_token(app, token):
    await app.register(client_name='<script>"森"</script>\u202e\n\x1b[2J{{7*7}}')
    page = await app.page(state='"><script>')
    assert "<bdi>&lt;script&gt;&#34;森&#34;&lt;/script&gt; [2J{{7*7}}</bdi>" in page.text
    assert "<script" not in page.text
    assert f"<strong>client.example</strong><br><code>{CALLBACK}</code>" in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert query_of(*links_in(page)) == {"error": "access_denied", "state": '"><script>', "iss": PUBLIC_URL}
    for wrong in (token + "x", ""):
        again = await app.consent(wrong)
        assert (again.status_code, "<form" in again.text, token in again.text) == (403, True, False)
    app.http.headers["Origin"] = "https://other.example"
    assert (await app.http.post("/consent", data={"token": token})).status_code == 403


@pytest.mark.both_stores
async def test_grants_are_listed_and_end_by_id_by_their_client_with_their_parent_or_with_their_agent(
    shelf, web, app, token
):
    granted = [await app.sign_in(token) for _ in range(3)] + [await app.sign_in(await web.token("bob"))]
    parent, first, *_ = json.loads(shelf.run("token", "list", "--json").stdout)
    row = f"{first['id']}\tann\t<time>\texpires <time>\tgranted by {parent['id']} to Notes"
    assert shelf.run("token", "list").out.splitlines()[1] == row

    async def statuses():
        return [await app.status(each) for each in granted]

    assert shelf.run("token", "revoke", first["id"]).err == f"Revoked grant {first['id']} of ann to Notes.\n"
    assert await statuses() == [401, 200, 200, 200]
    assert (await app.post("/revoke", token=granted[1]["access_token"])).status_code == 200
    assert await statuses() == [401, 401, 200, 200]
    shelf.run("token", "revoke", parent["id"])
    assert await statuses() == [401, 401, 401, 200]
    assert (await (await shelf.library()).erase_agent("bob")).tokens == 2
    assert await statuses() == [401, 401, 401, 401]
    assert [error_of(await app.refresh(each)) for each in granted] == [INVALID_GRANT] * 4
    assert await web.store.database.fetch("SELECT id FROM grants") == []


async def test_a_stream_outlasts_a_refresh_and_ends_with_its_grant(shelf, web, app, token):
    granted = await app.sign_in(token)
    session = await Caller(shelf, web.url, granted["access_token"]).session()
    for _ in range(2):
        granted = (await app.refresh(granted)).json()
    await Caller(shelf, web.url, granted["access_token"]).post(call("list_files"), session.first)
    assert head_of(await session.next())["count"] == 0
    assert await Caller(shelf, web.url, token).status(request("ping"), session.first) == 404
    await app.post("/revoke", token=granted["refresh_token"], token_type_hint="unknown")
    assert await session.next() is None


@pytest.mark.both_stores
async def test_codes_tokens_and_parents_expire(web, app, monkeypatch):
    database, start = web.store.database, datetime.now(UTC)
    lasting, (brief, brief_secret) = await web.token("ann"), await tokens.create(database, "ann", start + timedelta(2))
    code, granted, of_brief = await app.code(lasting), await app.sign_in(lasting), await app.sign_in(brief_secret)
    assert (await tokens.listed(database))[-1].expires == brief.expires

    def move_clock(**length):
        clock = type("Clock", (), {"now": lambda zone: start + timedelta(**length)})
        monkeypatch.setattr(grants, "datetime", clock)

    move_clock(minutes=6)
    assert (error_of(await app.redeem(code)), await app.status(granted)) == (INVALID_GRANT, 200)
    move_clock(minutes=61)
    assert await app.status(granted) == 401
    move_clock(days=2, minutes=-1)
    of_brief = (await app.refresh(of_brief)).json()
    assert await app.status(of_brief) == 200
    move_clock(days=2, minutes=1)
    assert (await app.status(of_brief), error_of(await app.refresh(of_brief))) == (401, INVALID_GRANT)
    for days in (89, 178):
        move_clock(days=days)
        granted = (await app.refresh(granted)).json()
        assert await app.status(granted) == 200
    move_clock(days=269)
    assert error_of(await app.refresh(granted)) == INVALID_GRANT
    await app.code(lasting)
    assert await database.fetch("SELECT count(*) FROM grants") == [(1,)]


async def test_a_grant_holds_only_at_its_public_url_and_while_the_server_has_its_parent(shelf):
    own = {"public_url": PUBLIC_URL, "agent": "ann", "secret": "in-the-environment"}
    app = App(shelf, (await shelf.web(**own)).url)
    granted = await app.sign_in(own["secret"])
    assert shelf.run("token", "list").out.endswith("granted by AGENTSHELF_TOKEN to Notes\n")
    for changed in ({"public_url": "https://other.example"}, {"public_url": None}, {"secret": "x"}, {"agent": "bob"}):
        assert await (await twin_of(app, shelf, **own | changed)).status(granted) == 401
    assert await (await twin_of(app, shelf, **own)).status(granted) == 200


async def test_strangers_are_limited_store_nothing_and_lock_nobody_out(shelf, caplog):
    shelf.configure(
        "limits: {registrations_per_minute: 3, failed_attempts_per_minute: 3, anonymous_requests_per_minute: 2}"
    )
    web = await shelf.web(public_url=PUBLIC_URL)
    owner, stranger, token = App(shelf, web.url), App(shelf, web.url), await web.token("ann")
    await owner.register()
    caplog.set_level("INFO", "agentshelf")
    assert [(await stranger.register()).status_code for _ in range(4)] == [201, 201, 429, 429]
    assert [(await stranger.http.post("/mcp")).status_code for _ in range(4)] == [401, 401, 429, 429]
    assert caplog.text.count("status=429") == 2
    for expected in ([403, 400, 401], [429, 429, 429]):
        tried = [(await stranger.consent("guess")).status_code, (await stranger.redeem("guess")).status_code]
        assert [*tried, await stranger.status({"access_token": "guess"})] == expected
    assert "guess" not in caplog.text
    refused = await stranger.register()
    assert 1 <= int(refused.headers["retry-after"]) <= 20
    assert "limits.registrations_per_minute" in refused.json()["error_description"]
    assert await web.store.database.fetch("SELECT id FROM grants") == []

    # From the very same address.
    granted = (await owner.refresh(await owner.sign_in(token))).json()
    assert (await owner.status(granted), await owner.status({"access_token": token})) == (200, 200)
    assert (await owner.http.get("/health")).status_code == 200
    owner.http.headers["X-Forwarded-For"] = "198.51.100.7"
    assert ((await owner.register()).status_code, (await owner.http.post("/mcp")).status_code) == (201, 401)


async def test_grants_share_the_limits_of_their_token(shelf):
    shelf.configure("limits: {open_streams: 1}")
    web = await shelf.web(public_url=PUBLIC_URL)
    token = await web.token("ann")
    granted = await App(shelf, web.url).sign_in(token)
    streams = [await Caller(shelf, web.url, secret).stream("sse") for secret in (token, granted["access_token"])]
    assert [stream.response.status_code for stream in streams] == [200, 429]

"""An OAuth client in plain HTTP, whose every step a test can vary."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

from tests.server.wire import Caller

PUBLIC_URL = "https://shelf.example"
CALLBACK = "https://client.example/callback"
# The example of RFC 7636, appendix B.
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


def links_in(page):
    return [html.unescape(link) for link in re.findall(r'href="([^"]*)"', page.text)]


def error_of(response):
    return response.status_code, response.json()["error"]


class App:
    """A client of the server at `url`. A parameter that is given as None is left out."""

    def __init__(self, shelf, url):
        self._caller = Caller(shelf, url)
        self.http, self.credentials = self._caller.http, {}

    async def register(self, **metadata):
        usual = {"client_name": "Notes", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        response = await self.http.post("/register", json=usual | metadata)
        if response.status_code == 201:
            self.credentials = {name: response.json().get(name) for name in ("client_id", "client_secret")}
        return response

    async def page(self, **changed):
        usual = {
            "client_id": self.credentials["client_id"],
            "redirect_uri": CALLBACK,
            "response_type": "code",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": f"{PUBLIC_URL}/mcp",
            "state": "a b&c\n",
        }
        return await self.http.get("/authorize", params=_given(usual | changed))

    async def consent(self, token, **changed):
        hidden = re.search(r'name="request" value="([^"]*)"', (await self.page(**changed)).text)[1]
        return await self.http.post("/consent", data={"request": html.unescape(hidden), "token": token})

    async def code(self, token, **changed):
        return query_of((await self.consent(token, **changed)).headers["location"])["code"]

    async def post(self, path, **form):
        return await self.http.post(path, data=_given(self.credentials | form))

    async def redeem(self, code, **changed):
        usual = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return await self.post("/token", **usual | changed)

    async def refresh(self, tokens, **more):
        return await self.post("/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **more)

    async def sign_in(self, token):
        """The tokens of a new grant."""
        if not self.credentials:
            await self.register()
        return (await self.redeem(await self.code(token))).json()

    async def status(self, tokens):
        """That of a request to /mcp with these tokens."""
        return await self._caller.status(Authorization=f"Bearer {tokens['access_token']}")


def _given(parameters):
    return {name: value for name, value in parameters.items() if value is not None}

"""A learning platform on a second loopback origin. Its LTI messages are made and signed by lti1p3platform."""

import json
import threading
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import rsa
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.message_launch import MessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request

LTI = "https://purl.imsglobal.org/spec/lti/claim/"
TOOL = "https://purl.imsglobal.org/spec/lti-tool-configuration"
_STORAGE = """<script>const kept = {}; addEventListener("message", ({data, source, origin}) => {
  if (data.subject === "lti.put_data") kept[data.key] = data.value;
  document.title = data.subject;
  source.postMessage({...data, subject: data.subject + ".response", value: kept[data.key]}, origin);
});</script>"""


class _Configuration(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, registration):
        self._registration = registration

    def get_registration_by_params(self, **_):
        return self._registration


class _Login(OIDCLoginAbstract):
    def set_lti_message_hint(self, **_):
        self._lti_message_hint = "a hint & more"

    def get_redirect(self, url):
        return url


class _Request(Request):
    def build_metadata(self, request):
        return {"get_data": request, "form_data": {}}


class _Launch(MessageLaunchAbstract):
    def render_launch_form(self, launch_data, **_):
        return launch_data


class Platform:
    def __init__(self, tool):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://localhost:{self.server.server_port}"  # another site than 127.0.0.1
        self.registration = Registration().set_iss(self.url).set_client_id("client-1").set_deployment_id("deployment-1")
        self.registration.set_oidc_login_url(f"{tool}/lti/login").set_launch_url(f"{tool}/lti/launch")
        self.configuration = _Configuration(registration=self.registration)
        self.claims, self.page, self.registered, self.issuer = {}, "", None, self.url
        self.announced = {}  # more of its OpenID configuration
        self.change_keys()
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def change_keys(self):
        key, text = rsa.generate_private_key(65_537, 2_048), forms.Encoding.PEM
        private = key.private_bytes(text, forms.PrivateFormat.PKCS8, forms.NoEncryption())
        public = key.public_key().public_bytes(text, forms.PublicFormat.SubjectPublicKeyInfo)
        self.registration.set_platform_private_key(private.decode()).set_platform_public_key(public.decode())

    @property
    def details(self):
        """As an administrator would type them."""
        ids = {"issuer": self.url, "client_id": "client-1", "deployments": "deployment-1"}
        return ids | {"auth_url": f"{self.url}/auth?site=1", "keys_url": f"{self.url}/keys"}

    def login_url(self, user):
        login = _Login(None, self.configuration)
        login.set_lti_message_hint()
        return login.initiate_login(user)

    def launch_form(self, query, seconds=300):
        launch = _Launch(_Request(query), self.configuration).set_id_token_expiration(seconds)
        launch.set_user_data(query["login_hint"], ["http://purl.imsglobal.org/vocab/lis/v2/membership#Learner"])
        launch.set_resource_link_claim("link-1")
        launch.set_extra_claims(self.claims)
        return launch.lti_launch()

    def framing(self, address=None, html=None):
        """The address of a course page that holds this frame."""
        frame = html or f'<iframe title="Tool" width="1100" height="650" src="{escape(address)}"></iframe>'
        self.page = f"<!doctype html><title>Course</title>{_STORAGE}{frame}"
        return f"{self.url}/course"

    def _reply(self, path, query):
        if path == "/keys":
            return self.configuration.get_jwks()
        if path == "/configuration":
            endpoints = {"authorization_endpoint": "auth", "jwks_uri": "keys", "registration_endpoint": "register"}
            addresses = {name: f"{self.url}/{each}" for name, each in endpoints.items()}
            return {"issuer": self.issuer} | addresses | self.announced
        if path == "/auth":
            form = self.launch_form(query)
            fields = "".join(f'<input name="{name}" value="{escape(form[name])}">' for name in ("id_token", "state"))
            submit = "<script>document.forms[0].submit()</script>"
            return f'<form method="post" action="{form["launch_url"]}">{fields}</form>{submit}'
        return self.page

    def _handler(self):
        platform = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                self.answer(platform._reply(url.path, dict(parse_qsl(url.query))))

            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
                platform.registered = self.headers["authorization"], sent
                self.answer(sent | {"client_id": "client-1", TOOL: sent[TOOL] | {"deployment_id": "deployment-1"}})

            def answer(self, body):
                self.send_response(200)
                self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
                self.end_headers()
                self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

            def log_message(self, *_):
                pass

        return Handler

"""Where s3:// finds its credentials. All servers are mocks, which accept any key."""

import json
import re
import time

from harness import make_certificate
from probe import RemoteTest, in_turn, main
from proxy import Reply, object_reply, s3_error

URL = "s3://data/file"


def expiry(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


def keys_of(name, profile="default"):
    return f"[{profile}]\naws_access_key_id={name}\naws_secret_access_key=hidden\n"


def container_reply(name, seconds=3600):
    keys = {"AccessKeyId": name, "SecretAccessKey": "hidden", "Token": f"{name}-token"}
    return Reply(200, {}, json.dumps(keys | {"Expiration": expiry(seconds)}).encode())


def signer_of(request):
    """The key and the region."""
    found = re.search(r"=(.*?)/\d+/(.*?)/s3/", request.headers.get("authorization", ""))
    return found and found.groups()


class Credentials(RemoteTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_proxy(rule=lambda r: object_reply(r, b"abc"))
        self.config, self.keys = self.folder / "config", self.folder / "credentials"

    def probe_with(self, **changes):
        environment = {
            "AWS_ENDPOINT_URL": self.server.url,
            "AWS_CONFIG_FILE": self.config,
            "AWS_SHARED_CREDENTIALS_FILE": self.keys,
        }
        return self.start_probe(**environment | changes)

    def start_sts(self, action):
        """A server that gives the key "role", and its certificate."""
        keys = {"AccessKeyId": "role", "SecretAccessKey": "hidden"}
        text = keys | {"SessionToken": "token", "Expiration": expiry(3600)}
        text = "".join(f"<{name}>{value}</{name}>" for name, value in text.items())
        for name in ("Credentials", f"{action}Result", f"{action}Response"):
            text = f"<{name}>{text}</{name}>"
        # aws-c-auth takes only a host for STS, and always uses this port.
        tls = make_certificate(self.folder)
        reply = Reply(200, {"Connection": "close"}, text.encode())
        return self.start_proxy(rule=lambda _: reply, tls=tls, port=443), tls[0]

    def signer(self, probe):
        probe.open(URL)
        return signer_of(self.server.requests[-1])

    def test_variables_come_before_profiles(self):
        self.assertIsNone(self.signer(self.probe_with()))
        self.keys.write_text(keys_of("usual") + keys_of("chosen", "work"))
        self.config.write_text("[profile work]\nregion=eu-north-1\n")
        probe = self.probe_with()
        self.assertEqual(self.signer(probe), ("usual", "us-east-1"))
        probe.call("setenv", "AWS_PROFILE", "work")
        self.assertEqual(self.signer(probe), ("chosen", "eu-north-1"))
        probe.call("setenv", "AWS_ACCESS_KEY_ID", "variable")
        probe.call("setenv", "AWS_SECRET_ACCESS_KEY", "hidden")
        probe.call("setenv", "AWS_DEFAULT_REGION", "us-west-2")
        self.assertEqual(self.signer(probe), ("variable", "us-west-2"))

    def test_a_profile_may_name_the_endpoint(self):
        self.config.write_text(f"[default]\nendpoint_url={self.server.url}\n")
        self.assertEqual(self.probe_with(AWS_ENDPOINT_URL="").content(URL), b"abc")

    def test_a_services_section_comes_between_the_variables_and_the_profile(self):
        own = self.start_proxy(self.server.port)
        profile = f"[default]\nendpoint_url={self.server.url}\nservices=mine\n"
        for section, variable, count in [
            (f"s3 =\n  endpoint_url = {own.url}\n", "", 1),
            (f"s3 =\n  endpoint_url = {own.url}\n", self.server.url, 0),
            (f"sts =\n  endpoint_url = {own.url}\n", "", 0),
        ]:
            own.reset_counts()
            self.config.write_text(f"{profile}[services mine]\n{section}")
            self.probe_with(AWS_ENDPOINT_URL=variable).open(URL)
            self.assertEqual(len(own.requests), count)
        self.config.write_text(profile)
        probe = self.probe_with(AWS_ENDPOINT_URL="")
        self.assert_fails("FAILED_PRECONDITION", "no such section", probe.open, URL)

    def test_endpoints_may_be_ignored(self):
        self.config.write_text("[default]\nignore_configured_endpoint_urls=true\n")
        # AWS's own endpoint is then chosen, and cannot be named with this region.
        probe = self.probe_with(AWS_REGION="No.Region")
        self.assert_fails("INVALID_ARGUMENT", "not an AWS region", probe.open, URL)
        probe.call("setenv", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
        self.assertEqual(probe.content(URL), b"abc")

    def test_a_profile_may_name_the_certificates(self):
        tls = make_certificate(self.folder)
        self.config.write_text(f"[default]\nca_bundle={tls[0]}\n")
        url = self.start_proxy(self.server.port, tls=tls).url
        self.assertEqual(self.probe_with(AWS_ENDPOINT_URL=url).content(URL), b"abc")

    def test_a_profile_that_cannot_be_used_is_not_passed_over(self):
        self.config.write_text("[profile sso]\nsso_account_id=1\n")
        for name, words in [("none", "no such profile"), ("sso", "export-credentials")]:
            probe = self.probe_with(AWS_PROFILE=name)
            self.assert_fails("FAILED_PRECONDITION", words, probe.open, URL)
        self.assertEqual(self.server.requests, [])

    def test_a_program_gives_them(self):
        keys = {"Version": 1, "AccessKeyId": "program", "SecretAccessKey": "hidden"}
        (self.folder / "keys.json").write_text(json.dumps(keys))
        setting = f"credential_process=cat {self.folder}/keys.json"
        self.config.write_text(f"[default]\n{setting}\n")
        self.assertEqual(self.signer(self.probe_with())[0], "program")

    def test_a_provider_that_fails_does_not_mean_anonymous_access(self):
        self.config.write_text("[default]\ncredential_process=false\n")
        probe = self.probe_with(MIRRORFEED_REMOTE_TIMEOUT=0.5)
        self.assert_fails("UNAVAILABLE", "AWS credentials", probe.open, URL)
        self.assertEqual(self.server.requests, [])

    def test_a_provider_that_fails_does_not_mean_another_identity(self):
        agent = self.start_proxy(rule=lambda _: container_reply("container"))
        role = "arn:aws:iam::1:role/reader"
        token = self.folder / "missing"
        for profile, variables in [
            ("credential_process=false", {}),
            (f"role_arn={role}\nsource_profile=missing", {}),
            (f"role_arn={role}\nweb_identity_token_file={token}", {}),
            ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": role}),
        ]:
            self.config.write_text(f"[default]\nregion=us-east-1\n{profile}\n")
            probe = self.probe_with(
                AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.url}/keys",
                AWS_ENDPOINT_URL_STS="127.0.0.1",
                MIRRORFEED_REMOTE_TIMEOUT=0.5,
                **variables,
            )
            with self.subTest(profile):
                self.assert_fails("UNAVAILABLE", "AWS credentials", probe.open, URL)
        self.assertEqual(agent.requests + self.server.requests, [])

    def test_a_profiles_role_is_assumed_with_the_keys_of_its_source(self):
        sts, certificate = self.start_sts("AssumeRole")
        self.keys.write_text(keys_of("source", "base"))
        role = "role_arn=arn:aws:iam::1:role/reader\nsource_profile=base"
        self.config.write_text(f"[default]\nregion=us-east-1\n{role}\n")
        probe = self.probe_with(
            AWS_ENDPOINT_URL_STS="127.0.0.1", AWS_CA_BUNDLE=certificate
        )
        self.assertEqual(self.signer(probe)[0], "role")
        self.assertIn("Credential=source/", sts.requests[0].headers["authorization"])

    def test_a_container_gives_them_and_they_are_renewed_before_they_expire(self):
        replies = iter([container_reply("first", seconds=4)])
        agent = self.start_proxy(rule=lambda _: next(replies, container_reply("next")))
        probe = self.probe_with(
            AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.url}/keys",
            AWS_CONTAINER_AUTHORIZATION_TOKEN="for-the-agent",
        )
        while self.signer(probe)[0] != "next":
            time.sleep(0.1)
        headers = self.server.requests[-1].headers
        self.assertEqual(headers["x-amz-security-token"], "next-token")
        tokens = [request.headers["authorization"] for request in agent.requests]
        self.assertEqual(tokens, ["for-the-agent"] * 2)

    def test_a_web_identity_is_exchanged_with_a_trusted_server_only(self):
        sts, certificate = self.start_sts("AssumeRoleWithWebIdentity")
        (self.folder / "token").write_text("identity")
        probe = self.probe_with(
            AWS_ENDPOINT_URL_STS="127.0.0.1",
            AWS_REGION="us-east-1",
            AWS_ROLE_ARN="arn:aws:iam::1:role/reader",
            AWS_WEB_IDENTITY_TOKEN_FILE=self.folder / "token",
            MIRRORFEED_REMOTE_TIMEOUT=1,
        )
        self.assert_fails("UNAVAILABLE", "AWS credentials", probe.open, URL)
        self.assertEqual(sts.requests, [])
        probe.call("setenv", "MIRRORFEED_REMOTE_TIMEOUT", 60)
        probe.call("setenv", "AWS_CA_BUNDLE", certificate)
        self.assertEqual(self.signer(probe)[0], "role")

    def test_keys_that_are_refused_are_read_again(self):
        self.keys.write_text(keys_of("old"))
        probe = self.probe_with()
        self.assertEqual(self.signer(probe)[0], "old")
        self.keys.write_text(keys_of("new"))
        self.assertEqual(self.signer(probe)[0], "old")
        refuse, serve = in_turn(s3_error(400, "ExpiredToken")), self.server.rule
        self.server.rule = lambda request: refuse(request) or serve(request)
        self.assertEqual(self.signer(probe)[0], "new")

    def test_a_feeds_threads_leave_the_environment_alone(self):
        self.keys.write_text(keys_of("old"))
        tls = make_certificate(self.folder)
        url = self.start_proxy(self.server.port, tls=tls).url
        probe = self.probe_with(AWS_ENDPOINT_URL=url, AWS_CA_BUNDLE=tls[0])
        probe.open(URL)
        # It takes a new connection, and asks the whole chain of providers.
        self.keys.write_text(keys_of("new"))
        refuse, serve = (
            in_turn("reset", s3_error(400, "ExpiredToken")),
            self.server.rule,
        )
        self.server.rule = lambda request: refuse(request) or serve(request)
        self.assertEqual(probe.call("in_engine", "read", 0, 3), ["abc"])
        self.assertEqual(signer_of(self.server.requests[-1])[0], "new")

    def test_a_line_break_adds_no_header(self):
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "hidden"}
        for name in ("AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_REGION"):
            probe = self.probe_with(**keys | {name: "hidden\r\nX-Added: 1"})
            text = self.assert_fails("INVALID_ARGUMENT", "line break", probe.open, URL)
            self.assertNotIn("hidden", text)
        self.assertEqual(self.server.requests, [])

    def test_the_certificate_of_an_endpoint_is_checked(self):
        tls = make_certificate(self.folder)
        url = self.start_proxy(self.server.port, tls=tls).url
        probe = self.probe_with(AWS_ENDPOINT_URL=url)
        self.assert_fails("FAILED_PRECONDITION", "not trusted", probe.open, URL)
        probe.call("setenv", "AWS_CA_BUNDLE", tls[0])
        self.assertEqual(probe.content(URL), b"abc")


if __name__ == "__main__":
    main(needs_s3=True)

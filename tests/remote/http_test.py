"""http:// and https://, against servers that misbehave in each known way."""

import base64
import subprocess
import time
import zlib

from harness import free_port, make_certificate
from probe import BIN, CONTENT, Probe, RemoteTest, in_turn, main
from proxy import Reply, object_reply

QUERY = "?X-Amz-Signature=hidden-signature"


def serve_content(request):
    return object_reply(request, CONTENT, {"ETag": '"1"'})


def ranges_of(server):
    return [request.headers["range"] for request in server.requests]


def wait_for(condition):
    while not condition():
        time.sleep(0.01)


class HttpTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_proxy(rule=serve_content)
        self.proxy = self.start_proxy(self.server.port)
        self.url = f"{self.proxy.url}/file"
        self.probe = self.start_probe()

    def opened(self, timeout=60):
        """A probe that has the file open, and has made no request."""
        stamp = self.probe.open(self.url)
        probe = self.start_probe(MIRRORFEED_REMOTE_TIMEOUT=timeout)
        self.proxy.reset_counts()
        probe.open(self.url, stamp)
        self.assertEqual(self.proxy.requests, [])
        return probe


class Reading(HttpTest):
    def test_each_read_is_one_request_on_one_connection(self):
        probe, size = self.opened(), len(CONTENT)
        for offset, count in [(0, 1), (5, 70_000), (size - 3, 10), (size, 1), (9, 0)]:
            self.assertEqual(probe.read(offset, count), CONTENT[offset:][:count])
        last = f"bytes={size - 3}-{size - 1}"
        self.assertEqual(ranges_of(self.proxy), ["bytes=0-0", "bytes=5-70004", last])
        self.assertEqual(self.proxy.connections, 1)

    def test_threads_keep_their_connections(self):
        probe = self.opened()
        for _ in range(3):
            self.assertEqual(probe.checksum(64, 4096), zlib.crc32(CONTENT))
        self.assertLessEqual(self.proxy.connections, 64)

    def test_an_empty_file(self):
        for reply in (Reply(416), Reply(200)):
            self.server.rule = lambda _, reply=reply: reply
            self.assertEqual(self.probe.open(self.url), "0 0")

    def test_a_change_is_noticed_by_etag_or_else_by_date(self):
        date = "Mon, 0{} Jan 2024 00:00:00 GMT"
        for name, value in [("ETag", '"{}"'), ("Last-Modified", date)]:
            headers = {name: value.format(1)}
            self.server.rule = lambda r, h=headers: object_reply(r, b"abc", h)
            self.assertEqual(self.probe.content(self.url), b"abc")
            headers[name] = value.format(2)
            read = self.probe.read
            self.assert_fails("ABORTED", "been modified", read, 0, 3, storage=False)

    def test_with_neither_there_is_no_version(self):
        self.server.rule = lambda request: object_reply(request, b"abc", {})
        self.assertEqual(self.probe.open(self.url), "3 0")

    def test_a_retry_does_not_join_two_versions(self):
        probe = self.opened()
        self.proxy.rule = in_turn("cut")
        rules = iter([serve_content, lambda r: object_reply(r, CONTENT[::-1])])
        self.server.rule = lambda request: next(rules)(request)
        self.assert_fails("ABORTED", "modified", probe.read, 0, 1000, storage=False)

    def test_braces_are_expanded_and_nothing_is_listed(self):
        paths = self.probe.paths(f"{self.url}-{{08..10}}[1]{QUERY}")
        self.assertEqual(paths, [f"{self.url}-{n:02}[1]{QUERY}" for n in (8, 9, 10)])
        paths = self.probe.paths("{a,b}", self.proxy.url + QUERY)
        self.assertEqual(paths, [f"{self.proxy.url}/{name}{QUERY}" for name in "ab"])
        call = [self.probe.find, self.url + "*"]
        self.assert_fails("INVALID_ARGUMENT", "use braces", *call, storage=False)
        self.assertEqual(self.proxy.requests, [])

    def test_text_in_a_url_stays_text(self):
        self.probe.open(f"{self.url} é%41 HTTP/1.1\r\nX-Added: 1?a=b c\r\nX-Added: 2")
        (request,) = self.proxy.requests
        self.assertEqual(request.path, "/file éA HTTP/1.1\r\nX-Added: 1")
        self.assertEqual(request.query, {"a": "b c\r\nX-Added: 2"})
        self.assertNotIn("x-added", request.headers)
        call = [self.probe.open, f"{self.proxy.url}\r\nX-Added: 1/file"]
        self.assert_fails("INVALID_ARGUMENT", "not a valid URL", *call)

    def test_other_schemes_are_refused(self):
        for url in ("file:///dev/null", f"ftp://127.0.0.1:{self.proxy.port}/a"):
            for call in (self.probe.open, self.probe.find):
                self.assert_fails("INVALID_ARGUMENT", "s3://, https://", call, url)
        self.assertEqual(self.proxy.connections, 0)


class Faults(HttpTest):
    def test_passing_faults_are_retried(self):
        probe = self.opened()
        for fault in ["503", "reset", *map(Reply, (408, 429, 500, 502, 504))]:
            self.proxy.reset_counts()
            self.proxy.rule = in_turn(fault)
            self.assertEqual(probe.read(3, 1000), CONTENT[3:1003])
            self.assertEqual(len(self.proxy.requests), 2, fault)

    def test_a_cut_or_stalled_reply_goes_on_from_the_byte_reached(self):
        probe = self.opened(timeout=16)
        self.proxy.rule = in_turn("cut", "stall")
        self.assertEqual(probe.read(1000, 800_000), CONTENT[1000:801_000])
        expected = [f"bytes={first}-800999" for first in (1000, 401_000, 601_000)]
        self.assertEqual(ranges_of(self.proxy)[:3], expected)

    def test_a_server_that_sends_short_ranges_is_asked_again(self):
        def at_most_100(request):
            first = int(request.headers["range"][6:].split("-")[0])
            request.headers["range"] = f"bytes={first}-{first + 99}"
            return serve_content(request)

        probe = self.opened()
        self.server.rule = at_most_100
        self.assertEqual(probe.read(7, 450), CONTENT[7:457])
        self.assertEqual(len(self.proxy.requests), 5)

    def test_a_lasting_fault_ends_at_the_time_limit(self):
        probe = self.opened(timeout=0.5)
        for fault in ("503", "reset", "silence", "trickle"):
            self.proxy.rule = lambda _, fault=fault: fault
            words = r"gave up after 0.5 s without progress \(MIRRORFEED_REMOTE_TIMEOUT"
            self.assert_fails("UNAVAILABLE", words, probe.read, 0, 100_000)
        closed = f"http://127.0.0.1:{free_port()}/file"
        self.assert_fails("UNAVAILABLE", "gave up", probe.open, closed)
        self.proxy.rule = None
        probe.call("setenv", "MIRRORFEED_REMOTE_TIMEOUT", 60)
        self.assertEqual(probe.read(0, 10), CONTENT[:10])

    def test_retries_back_off(self):
        probe, times = self.opened(), []
        self.proxy.rule = lambda _: (
            times.append(time.monotonic()) or ("503" if len(times) < 6 else None)
        )
        probe.read(0, 1)
        self.assertGreaterEqual(times[5] - times[4], 0.2)

    def test_retry_after_is_obeyed_within_the_time_limit(self):
        probe, start = self.opened(), time.monotonic()
        self.proxy.rule = in_turn(Reply(429, {"Retry-After": 1}))
        probe.read(0, 1)
        self.assertGreaterEqual(time.monotonic() - start, 1)
        self.proxy.rule = in_turn(Reply(429, {"Retry-After": 3600}))
        self.assert_fails("UNAVAILABLE", "HTTP 429.*3600 s", probe.read, 0, 1)

    def test_a_stop_ends_a_transfer_and_a_backoff(self):
        # Without the stop, each would outlast the test's own limit.
        probe = self.opened(timeout=100_000)
        for fault in ("silence", "stall", Reply(503, {"Retry-After": 10_000})):
            self.proxy.reset_counts()
            self.proxy.rule = in_turn(fault)
            probe.send("until_told", "read", 0, 100_000)
            wait_for(lambda: self.proxy.requests)
            self.assert_fails("CANCELLED", "cancelled", probe.call, "stop")
        self.assertEqual(probe.read(0, 10), CONTENT[:10])

    def test_a_server_that_ignores_ranges_serves_only_the_start(self):
        self.proxy.rule = lambda _: "ignore_range"
        self.assertEqual(self.probe.content(self.url), CONTENT)
        self.assertEqual(self.probe.read(0, 10), CONTENT[:10])
        self.assert_fails("FAILED_PRECONDITION", "ignores", self.probe.read, 1, 10)

    def test_what_will_not_pass_is_not_retried(self):
        probe = self.opened()
        other_range = {"ETag": '"1"', "Content-Range": f"bytes 9-9/{len(CONTENT)}"}
        for reply, code, words in [
            (Reply(401), "PERMISSION_DENIED", "HTTP 401"),
            (Reply(403), "PERMISSION_DENIED", "HTTP 403"),
            (Reply(400), "FAILED_PRECONDITION", "HTTP 400"),
            (Reply(206, other_range, b"x"), "FAILED_PRECONDITION", "another range"),
            (Reply(200, {"Content-Length": None}), "FAILED_PRECONDITION", "size"),
            (Reply(200, {"Content-Encoding": "br"}), "FAILED_PRECONDITION", "'br'"),
        ]:
            self.proxy.rule = in_turn(reply)
            self.assert_fails(code, words, probe.read, 5, 1)
        self.proxy.rule = in_turn(Reply(404))
        self.assert_fails("NOT_FOUND", "HTTP 404", probe.open, self.url, storage=False)

    def test_a_wrong_time_limit_is_named(self):
        for limit in ("0", "-1", "1m", "inf"):
            call = [self.start_probe(MIRRORFEED_REMOTE_TIMEOUT=limit).open, self.url]
            self.assert_fails("INVALID_ARGUMENT", f"TIMEOUT.*'{limit}'", *call)


class Secrets(HttpTest):
    def setUp(self):
        super().setUp()
        self.url = self.url.replace("://", "://hidden-user:hidden-password@") + QUERY

    def test_no_message_has_them_even_if_the_server_repeats_them(self):
        probe = self.start_probe(MIRRORFEED_REMOTE_TIMEOUT=0.3)
        body = f"<Error><Code>{self.url}</Code></Error>".encode()
        faults = [Reply(status, {}, body) for status in (400, 403, 404, 503)]
        for fault in [*faults, "reset", Reply(302, {"Location": self.url})]:
            self.proxy.rule = lambda _, fault=fault: fault
            with self.assertRaisesRegex(Exception, r"127.0.0.1:\d+/file") as caught:
                probe.call("check_listed", self.url)
            self.assertNotIn("hidden", str(caught.exception))
        self.assertNotIn("hidden", self.probe.call("describe", self.url)[0])

    def test_a_password_follows_a_redirect_only_on_the_same_server(self):
        elsewhere = f"//127.0.0.1:{self.server.port}/last"
        moves = [Reply(302, {"Location": place}) for place in ("/next", elsewhere)]
        self.proxy.rule = in_turn(*moves)
        self.probe.open(self.url)
        basic = "Basic " + base64.b64encode(b"hidden-user:hidden-password").decode()
        requests = self.proxy.requests + self.server.requests
        self.assertEqual(
            [(r.path, r.headers.get("authorization")) for r in requests],
            [("/file", basic), ("/next", basic), ("/last", None)],
        )
        self.assertEqual(ranges_of(self.server), ["bytes=0-0"])

    def test_a_redirect_cannot_lead_to_a_local_file(self):
        (self.folder / "file").write_text("private")
        self.proxy.rule = in_turn(
            Reply(302, {"Location": f"file://{self.folder}/file"})
        )
        self.assert_fails("FAILED_PRECONDITION", "neither", self.probe.open, self.url)


class Redirects(HttpTest):
    def setUp(self):
        super().setUp()
        self.link = "/first"
        self.proxy.rule = lambda _: Reply(
            302, {"Location": self.server.url + self.link}
        )
        self.probe.open(self.url)

    def read_twice(self):
        for offset in (0, 500):
            self.assertEqual(self.probe.read(offset, 9), CONTENT[offset : offset + 9])

    def test_ranges_go_straight_to_the_last_server(self):
        self.read_twice()
        self.assertEqual((len(self.proxy.requests), len(self.server.requests)), (1, 3))

    def test_after_any_failure_there_the_first_server_is_asked_again(self):
        faults = [Reply(403), Reply(404), Reply(200, {}, b"Expired"), "503", "reset"]
        for n, fault in enumerate(faults):
            self.link = f"/{n}"
            self.server.rule = lambda request, fault=fault: (
                serve_content(request) if request.path == self.link else fault
            )
            self.read_twice()
            self.assertEqual(len(self.proxy.requests), n + 2)

    def test_a_change_is_still_noticed(self):
        self.server.rule = lambda r: object_reply(r, CONTENT, {"ETag": '"2"'})
        self.assert_fails("ABORTED", "modified", self.probe.read, 0, 9, storage=False)


class Proxies(HttpTest):
    def test_the_variables_mean_what_they_do_to_libcurl(self):
        other = self.start_proxy(rule=serve_content)
        for variables, is_used in [
            ({"http_proxy": other.url}, True),
            ({"ALL_PROXY": other.url}, True),
            ({"HTTP_PROXY": other.url, "https_proxy": other.url}, False),
            ({"all_proxy": other.url, "NO_PROXY": "127.0.0.1"}, False),
        ]:
            other.reset_counts()
            self.start_probe(**variables).open(self.url)
            targets = [request.target for request in other.requests]
            self.assertEqual(targets, [self.url] * is_used, variables)


class Certificates(RemoteTest):
    def setUp(self):
        super().setUp()
        self.tls = make_certificate(self.folder)
        self.server = self.start_proxy(rule=serve_content, tls=self.tls)

    def assert_not_trusted(self, probe, server):
        server.reset_counts()
        self.assert_fails("FAILED_PRECONDITION", "not trusted", probe.open, server.url)
        self.assertEqual(server.requests, [])

    def test_only_a_named_authority_is_trusted(self):
        for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
            probe = self.start_probe(**{name: self.tls[0]})
            self.assertEqual(probe.content(self.server.url), CONTENT)
        self.assertEqual(self.server.connections, 2)
        self.assert_not_trusted(self.start_probe(), self.server)
        probe.call("setenv", "CURL_CA_BUNDLE", make_certificate(self.folder)[0])
        self.assert_not_trusted(probe, self.server)

    def test_the_bundle_of_another_distribution_is_found(self):
        hide = "mount -t tmpfs none /etc"
        if subprocess.call(["unshare", "--mount", "sh", "-c", hide]):
            self.skipTest("no mount namespace can be made")
        program = self.folder / "program"
        program.touch(0o700)
        for bundle in ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"):
            steps = f'{hide} && install -D "$0" {bundle} && exec "$1"'
            program.write_text(
                "#!/bin/sh\n"
                f"exec unshare --mount sh -c '{steps}' "
                f"'{self.tls[0]}' '{BIN / 'remote_probe'}'\n"
            )
            with Probe({}, program) as probe:
                self.assertEqual(probe.content(self.server.url), CONTENT)

    def test_the_name_must_match(self):
        tls = make_certificate(self.folder, "DNS:other.invalid")
        server = self.start_proxy(rule=serve_content, tls=tls)
        self.assert_not_trusted(self.start_probe(SSL_CERT_FILE=tls[0]), server)

    def test_a_missing_bundle_is_named(self):
        probe = self.start_probe(SSL_CERT_FILE=self.folder / "none.pem")
        self.assert_fails(
            "FAILED_PRECONDITION", "none.pem", probe.open, self.server.url
        )

    def test_a_redirect_cannot_drop_tls(self):
        plain = self.start_proxy(rule=serve_content)
        self.server.rule = in_turn(Reply(302, {"Location": plain.url}))
        probe = self.start_probe(SSL_CERT_FILE=self.tls[0])
        self.assert_fails(
            "FAILED_PRECONDITION", "not safe", probe.open, self.server.url
        )
        self.assertEqual(plain.connections, 0)

    def test_faults_are_retried_over_tls(self):
        plain = self.start_proxy(rule=serve_content)
        proxy = self.start_proxy(plain.port, tls=self.tls, share=0.3)
        probe = self.start_probe(SSL_CERT_FILE=self.tls[0])
        probe.open(proxy.url)
        self.assertEqual(probe.checksum(16, 16384), zlib.crc32(CONTENT))
        self.assertEqual(len(proxy.injected), 3)


if __name__ == "__main__":
    main()

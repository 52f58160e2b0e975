"""s3:// against MinIO, and against a mock for what only S3 itself does."""

import unittest
import zlib
from urllib.parse import quote_plus

from harness import KEY_ID, SECRET, S3Server, make_certificate
from probe import CONTENT, SANITIZERS, Failure, RemoteTest, in_turn, main
from proxy import Reply, object_reply, s3_error

ODD_KEYS = ["a b", "a+b", "k=v", "100%", "%41", "a#b", "a?b", "a&b", "é字", "a*b"]
ODD_KEYS += ["a[1]", "a{1,2}", "a\\b", "<a>'\"", "a~b", " a ", "a:b@c;d"]
TREE = ["a.txt", "b.txt", "B.txt", "ab.bin", ".hidden.txt", "sub-1.txt", "sub.txt"]
TREE += ["sub/c.txt", "sub/.d.txt", "sub/deep/e.txt", "sub/deep/sub/f.bin"]
TREE += ["sub/.git/g.txt", ".cache/h.txt", "other/c.txt", "run[1]/i.txt", "x.txt/j"]
GLOBS = ["*", "*.txt", "?.txt", "[ab].txt", "[!a]*", "[a-b]*.*", ".h*", "sub*", "*/"]
GLOBS += ["*/c.txt", "*/*", "sub/*", "s*/d*/*.txt", "**", "**/", "**/*.txt", "sub/**"]
GLOBS += ["**/sub/*", "**/deep/**/*", "*/**/e.txt", "**/.d*", ".cache/*", "**/**/c*"]
GLOBS += ["run\\[1\\]/*", "run[1]/i.txt", "{sub,other}/*.txt", "{b,a}.txt", "*.none"]
GLOBS += ["empty/*", "e*", "none/*", "a**", "\\a.txt", "[[:upper:]]*", "sub/deep/**/"]


def setUpModule():
    global s3
    s3 = unittest.enterModuleContext(S3Server(region="eu-west-1"))
    s3.make_bucket("data")
    s3.make_bucket("open", public=True)
    for bucket in ("data", "open"):
        s3.put(bucket, "large", CONTENT)


class S3Test(RemoteTest):
    def setUp(self):
        super().setUp()
        self.proxy = self.start_proxy(s3.port)
        self.environment = s3.environment(self.proxy.url)
        self.probe = self.start_probe(**self.environment)

    def probe_with(self, **changes):
        return self.start_probe(**self.environment | changes)


class Reading(S3Test):
    def test_a_listed_object_opens_with_no_request(self):
        ((path, stamp),) = self.probe.find("s3://data/larg?")
        self.probe.open(path, stamp)
        self.assertEqual(len(self.proxy.requests), 1)
        self.assertEqual(self.probe.read(7, 100_000), CONTENT[7:100_007])
        self.assertEqual(self.probe.open(path), stamp)
        self.assertEqual(len(self.proxy.requests), 3)

    def test_an_empty_object(self):
        s3.put("data", "nothing", b"")
        ((path, stamp),) = self.probe.find("s3://data/nothin*")
        self.assertEqual(self.probe.open(path), stamp)
        self.assertEqual(self.probe.read(0, 10), b"")

    def test_odd_keys_are_listed_and_read(self):
        for key in ODD_KEYS:
            s3.put("data", f"odd +=%/{key}", key.encode())
        found = self.probe.find("s3://data/odd +=%/*")
        urls = [f"s3://data/odd +=%/{key}" for key in sorted(ODD_KEYS)]
        self.assertEqual([path for path, _ in found], urls)
        for (path, stamp), key in zip(found, sorted(ODD_KEYS), strict=True):
            self.assertEqual(self.probe.paths(path), [path])
            self.assertEqual(self.probe.open(path), stamp)
            self.assertEqual(self.probe.read(0, 100), key.encode())

    def test_many_threads_read_while_a_third_of_the_requests_fail(self):
        self.proxy.share = 0.3
        self.probe.open("s3://data/large")
        self.assertEqual(self.probe.checksum(64, 16384), zlib.crc32(CONTENT))
        self.assertGreater(self.proxy.injected.total(), 10)

    def test_a_replaced_or_removed_object_is_noticed(self):
        s3.put("data", "changing", b"one")
        self.probe.open("s3://data/changing")
        read = self.probe.read
        s3.put("data", "changing", b"two")
        self.assert_fails("ABORTED", "been modified", read, 0, 3, storage=False)
        s3.put("data", "changing", b"t")
        self.assert_fails("ABORTED", "shrunk", read, 2, 1, storage=False)
        s3.delete("data", "changing")
        self.assert_fails("ABORTED", "been removed", read, 0, 3, storage=False)

    def test_what_is_missing(self):
        open = self.probe.open
        words = "NoSuchKey.*if it is a folder"
        self.assert_fails("NOT_FOUND", words, open, "s3://data/x", storage=False)
        self.assert_fails("FAILED_PRECONDITION", "no such bucket", open, "s3://none/x")
        for url in ("s3:///x", "s3://host:9000/data/x", "s3://../data/large"):
            self.assert_fails("INVALID_ARGUMENT", "s3://BUCKET/KEY", open, url)

    def test_a_presigned_url_needs_no_credentials(self):
        url = s3.presign("data", "large", self.proxy.url)
        probe = self.start_probe()
        self.assertEqual(probe.paths(url), [url])
        self.assertEqual(probe.content(url), CONTENT)
        words = "403 SignatureDoesNotMatch"
        text = self.assert_fails("PERMISSION_DENIED", words, probe.open, url + "0")
        self.assertNotIn(KEY_ID, text)

    @unittest.skipIf("thread" in SANITIZERS, "TSan allows no threads after fork()")
    def test_a_child_of_fork_reads_while_its_parent_does(self):
        tls = make_certificate(self.folder)
        url = self.start_proxy(s3.port, tls=tls).url
        probe = self.probe_with(AWS_ENDPOINT_URL=url, AWS_CA_BUNDLE=tls[0])
        probe.open("s3://data/large")
        probe.call("fork", 10)


class Access(S3Test):
    def test_a_wrong_key_is_refused_and_not_shown(self):
        for name, code in [
            ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"),
            ("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"),
        ]:
            probe = self.probe_with(**{name: "a-wrong-one"})
            for call in (probe.open, probe.find):
                words = f"403 {code}.*check the AWS credentials"
                text = self.assert_fails(
                    "PERMISSION_DENIED", words, call, "s3://data/l*"
                )
                self.assertNotRegex(text, f"a-wrong-one|{KEY_ID}|{SECRET}")

    def test_with_no_credentials_a_public_bucket_is_read(self):
        probe = self.start_probe(AWS_ENDPOINT_URL=self.proxy.url)
        self.assertEqual(probe.content(probe.paths("s3://open/*")[0]), CONTENT)
        words = "403 AccessDenied.*no AWS credentials were found"
        self.assert_fails("PERMISSION_DENIED", words, probe.open, "s3://data/large")

    def test_keys_in_a_url_are_refused_and_not_shown(self):
        url = f"s3://{KEY_ID}:{SECRET}@data/*"
        text = self.assert_fails("INVALID_ARGUMENT", "hold keys", self.probe.find, url)
        self.assertNotIn(SECRET, text)

    def test_the_region_of_a_bucket_is_learned_once(self):
        probe = self.probe_with(AWS_REGION="us-west-2")
        self.assertEqual(probe.content("s3://data/large"), CONTENT)
        scopes = [r.headers["authorization"].split("/")[2] for r in self.proxy.requests]
        self.assertEqual(scopes, ["us-west-2", "eu-west-1", "eu-west-1"])

    def test_a_permanent_redirect_names_the_region(self):
        region = {"x-amz-bucket-region": "eu-west-1"}
        self.proxy.rule = in_turn(s3_error(301, "PermanentRedirect", region))
        self.probe_with(AWS_REGION="us-west-2").open("s3://data/large")
        self.assertEqual(len(self.proxy.requests), 2)

    def test_the_endpoint_for_s3_comes_first(self):
        other = self.start_proxy(s3.port)
        self.probe_with(AWS_ENDPOINT_URL_S3=other.url + "/").open("s3://data/large")
        self.assertEqual((len(other.requests), len(self.proxy.requests)), (1, 0))

    def test_a_redirect_within_the_server_is_signed_again(self):
        for url in ("/data/large", s3.presign("data", "large", self.proxy.url)):
            self.proxy.rule = lambda request, url=url: (
                request.path == "/data/moved" and Reply(307, {"Location": url})
            )
            self.assertEqual(self.probe.content("s3://data/moved"), CONTENT)

    def test_a_refusal_after_a_redirect_says_so(self):
        back = Reply(307, {"Location": f"{self.proxy.url}/data/large"})
        away = Reply(307, {"Location": self.start_proxy(rule=lambda _: back).url})
        self.proxy.rule = lambda request: request.path == "/data/moved" and away
        call = [self.probe.open, "s3://data/moved"]
        self.assert_fails("PERMISSION_DENIED", "was redirected", *call)

    def test_a_redirect_to_another_server_carries_no_signature(self):
        other = self.start_proxy(s3.port)
        self.proxy.rule = lambda _: Reply(307, {"Location": other.url + "/open/large"})
        probe = self.probe_with(AWS_SESSION_TOKEN="a-token")
        self.assertEqual(probe.content("s3://data/large"), CONTENT)
        self.assertIn("x-amz-security-token", self.proxy.requests[0].headers)
        for request in other.requests:
            self.assertNotRegex(str(request.headers), "authorization|x-amz")


class Listing(S3Test):
    def test_a_glob_matches_what_it_would_in_a_local_folder(self):
        for name in TREE:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(name)
        (self.folder / "empty").mkdir()
        s3.put_folder("data", "tree/", self.folder)
        for marker in ("tree/", "tree/empty/", "tree/sub/"):
            s3.put("data", marker, b"")

        def matches(pattern, folder):
            try:
                paths = self.probe.paths(pattern, folder)
            except Failure as failure:
                return failure.code
            return [path.removeprefix(str(folder)) for path in paths]

        for pattern in GLOBS:
            with self.subTest(pattern):
                self.proxy.reset_counts()
                remote = matches(pattern, "s3://data/tree")
                self.assertEqual(remote, matches(pattern, self.folder))
                extra = 2 * ("{" in pattern) + ("\\" in pattern)
                self.assertLessEqual(len(self.proxy.requests), 1 + extra)
        for inner in ("", "/sub", "/empty/"):
            remote = [entry[:2] for entry in self.probe.list(f"s3://data/tree{inner}")]
            local = [entry[:2] for entry in self.probe.list(f"{self.folder}{inner}")]
            self.assertEqual(remote, local)
        self.assertEqual(
            self.probe.paths("*", "s3://data/tree/run[1]"),
            ["s3://data/tree/run[1]/i.txt"],
        )

    def test_only_the_fixed_prefix_is_listed(self):
        s3.put("data", "prefix/train-1", b"1")
        self.probe.find("s3://data/prefix/train-*", self.folder)
        (request,) = self.proxy.requests
        self.assertEqual(request.query["prefix"], "prefix/train-")
        self.assertEqual(request.query["delimiter"], "/")
        self.assertEqual(self.probe.find("s3://data/x"), [("s3://data/x", "")])
        self.assertEqual(len(self.proxy.requests), 1)

    def test_pages_are_followed_through_faults(self):
        keys = [f"pages/{number:04}/a+b" for number in range(1005)]
        for key in keys:
            s3.put("data", key, b"")
        self.proxy.rule = in_turn("503", None, "cut", "reset")
        paths = self.probe.paths("s3://data/pages/*/a+b")
        self.assertEqual(paths, [f"s3://data/{key}" for key in keys])
        self.assertEqual(len(self.proxy.requests), 5)
        self.assertEqual(len(self.probe.list("s3://data/pages")), len(keys))

    def test_files_and_folders_are_told_apart(self):
        s3.put("data", "kinds/inner/file", b"1")
        kinds = {"": "folder", "/kinds": "folder", "/kinds/inner/": "folder"}
        kinds |= {"/kinds/inner/file": "file", "/kind": "none", "/large/": "none"}
        for key, kind in kinds.items():
            self.assertEqual(self.probe.call("stat", f"s3://data{key}"), [kind], key)
        stamp = self.probe.open("s3://data/kinds/inner/file")
        entries = self.probe.list("s3://data/kinds/inner")
        self.assertEqual(entries, [("file", "file", stamp)])
        for command in ("list", "check_listed"):
            call = [self.probe.call, command, "s3://data/kind"]
            self.assert_fails("NOT_FOUND", "s3://data/kind", *call, storage=False)
        call = [self.probe.open, "s3://data/kinds/"]
        self.assert_fails("FAILED_PRECONDITION", "a folder", *call, storage=False)
        call = [self.probe.find, "s3://d*/large"]
        self.assert_fails("INVALID_ARGUMENT", "bucket's name", *call, storage=False)

    def test_an_outage_is_not_an_empty_listing(self):
        self.proxy.rule = lambda _: "503"
        probe = self.probe_with(MIRRORFEED_REMOTE_TIMEOUT=0.5)
        for pattern in ("s3://data/*", "s3://data/{a,b}"):
            self.assert_fails("UNAVAILABLE", "s3://data/.*gave up", probe.find, pattern)


def page(keys, token=None, encode=True):
    entry = "<Contents><Key>{}</Key><Size>3</Size><ETag>&quot;e&quot;</ETag></Contents>"
    text = "".join(entry.format(quote_plus(k, "/") if encode else k) for k in keys)
    text += f"<IsTruncated>{'true' if token else 'false'}</IsTruncated>"
    text += f"<NextContinuationToken>{token}</NextContinuationToken>" * bool(token)
    text += "<EncodingType>url</EncodingType>" * encode
    return Reply(200, {}, f"<ListBucketResult>{text}</ListBucketResult>".encode())


class OtherServers(S3Test):
    def test_keys_that_minio_refuses_are_sent_as_they_are(self):
        keys = ["a//b c", "a/../b", "a/./b", "/a", "a/b\n\x01"]
        self.proxy.rule = in_turn(page([key for key in keys if key[0] == "a"]))
        found = self.probe.find("s3://data/a/**")
        paths = [path for path, _ in found]
        self.assertEqual(paths, ["s3://data/a//b c", "s3://data/a/b\n\x01"])
        self.proxy.rule = lambda request: object_reply(request, b"abc", {"ETag": '"e"'})
        for key in keys:
            self.assertEqual(self.probe.open(f"s3://data/{key}"), found[0][1])
            self.assertEqual(self.proxy.requests[-1].path, f"/data/{key}")

    def test_an_object_with_a_content_encoding_is_read_as_it_is_stored(self):
        headers = {"ETag": '"e"', "Content-Encoding": "gzip"}
        self.proxy.rule = lambda request: object_reply(request, b"abc", headers)
        self.assertEqual(self.probe.content("s3://data/a.gz"), b"abc")

    def test_an_empty_page_and_keys_that_are_not_encoded(self):
        self.proxy.rule = in_turn(page([], "1+/="), page(["a+%41&amp;"], encode=False))
        self.assertEqual(self.probe.paths("s3://data/a*"), ["s3://data/a+%41&"])
        self.assertEqual(self.proxy.requests[1].query["continuation-token"], "1+/=")

    def test_a_listing_that_fails_after_its_status_is_retried(self):
        self.proxy.rule = in_turn(
            s3_error(200, "InternalError"),
            s3_error(200, "SlowDown"),
            Reply(200),
            Reply(200, {}, b'<?xml version="1.0"?>\n  '),
            page(["a"]),
        )
        self.assertEqual(self.probe.paths("s3://data/a*"), ["s3://data/a"])

    def test_a_wrong_listing_is_refused(self):
        for reply, words in [
            (page(["a"], "again"), "where its listing goes on"),
            (page(["b"]), "not a listing"),
            (Reply(200, {}, b"<html>Welcome</html>"), "not a listing"),
            (Reply(200, {}, b"Welcome"), "not a listing"),
            (s3_error(200, "InvalidArgument"), "InvalidArgument"),
            (Reply(404), "not a listing"),
        ]:
            self.proxy.rule = lambda _, reply=reply: reply
            call = [self.probe.find, "s3://data/a*"]
            self.assert_fails("FAILED_PRECONDITION", words, *call)


if __name__ == "__main__":
    main(needs_s3=True)

"""Reads URLs with the installed package, after importing the modules that are named."""

import importlib
import os
import sys
import tempfile

from command_test import serve
from harness import enter_namespace, make_certificate
from proxy import Proxy

enter_namespace()
for name in sys.argv[1:]:
    importlib.import_module(name)
mf = importlib.import_module("mirrorfeed")

with tempfile.TemporaryDirectory() as folder:
    tls = make_certificate(folder)
    with Proxy(rule=serve, tls=tls) as server:
        os.environ |= {
            "SSL_CERT_FILE": str(tls[0]),
            "XDG_CACHE_HOME": folder,
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
        }
        for url in (f"{server.url}/data/a.txt", "s3://data/a.txt"):
            lines = [row["line"] for row in mf.text_lines(url)]
            assert lines == [b"one", b"two"], lines
        # A feed that is running sees a change at its next step.
        paths = mf.from_generator(lambda: [b"s3://data/a.txt"], spec={"path": bytes})
        data = paths.map(mf.fn.read_file()).batch(1)
        feed = mf.MirroredStrategy(devices="host").distribute(data)
        os.environ |= {"AWS_ACCESS_KEY_ID": "renewed", "MIRRORFEED_CACHE_SIZE": "0"}
        assert len(list(feed)) == 1
        assert "renewed" in server.requests[-1].headers["authorization"]

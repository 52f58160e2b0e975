"""decode_audio and `inspect`, on files that soundfile writes."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import unittest

import numpy as np
import soundfile

from manual import blocks
from numpy_pipelines import ArrayTest, mapped, text_of
from programs import BIN, ROOT, mirrorfeed

MODULE = BIN.parent / "mirrorfeed-modules/sndfile.so"

LOSSLESS = [("WAV", each) for each in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW")]
LOSSLESS += [("WAVEX", "PCM_32"), ("RF64", "PCM_16")]
LOSSLESS += [("FLAC", "PCM_16"), ("FLAC", "PCM_24")]
LOSSLESS += [("AIFF", each) for each in ("PCM_16", "FLOAT")]
LOSSLESS += [("NIST", each) for each in ("PCM_16", "ULAW")]
LOSSY = [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]


def tones(frames, rate, frequencies):
    return 0.5 * np.sin(2 * np.pi * np.outer(np.arange(frames) / rate, frequencies))


def encoded(samples, rate=16000, kind="WAV", subtype=None, endian=None):
    out = io.BytesIO()
    soundfile.write(out, samples, rate, subtype, endian, kind)
    return out.getvalue()


def noisy(kind, subtype=None):
    """Three seconds, which fill several pages or frames."""
    samples = np.random.default_rng(3).uniform(-0.5, 0.5, 48001)
    return encoded(samples, 16000, kind, subtype)


class AudioTest(ArrayTest):
    def stages(self, files, **arguments):
        names = [str(self.put(f"{i:04}.snd", each)) for i, each in enumerate(files)]
        decode = mapped("decode_audio", **{"sample_rate": 16000, **arguments})
        return [{"list_files": names}, mapped("read_file"), decode]

    def decoded(self, *files, **arguments):
        elements = self.elements(*self.stages(files, **arguments))
        return [each["path"] for each in elements]

    def assert_bad(self, file, *words, **arguments):
        text = text_of(*self.stages([file], **arguments))
        result = self.assert_refused(text, "0000.snd", *words)
        self.assertEqual((result.returncode, result.stdout), (1, ""))


class Decoding(AudioTest):
    def test_every_format_equals_soundfiles_reading(self):
        for channels in (1, 2):
            samples = tones(20001, 16000, [440, 1000][:channels])
            files = [encoded(samples, 16000, *each) for each in LOSSLESS + LOSSY]
            results = self.decoded(*files, channels=channels)
            for kind, file, got in zip(LOSSLESS + LOSSY, files, results, strict=True):
                expected = soundfile.read(io.BytesIO(file), dtype="float32")[0]
                self.assertEqual(len(got), 20001, kind)
                # Its own build of the codecs may round in another way.
                tolerance = 0 if kind in LOSSLESS else 1e-4
                np.testing.assert_allclose(got, expected, 0, tolerance, strict=True)

    def test_channels_are_averaged_or_repeated(self):
        samples = tones(30000, 16000, [100, 200, 300]).astype("float32")
        three, one = (encoded(x, subtype="FLOAT") for x in (samples, samples[:, 0]))
        np.testing.assert_allclose(self.decoded(three)[0], samples.mean(1), atol=1e-7)
        self.assert_same(self.decoded(one, channels=2)[0], samples[:, [0, 0]])
        self.assert_bad(three, "has 3 channels, not 2", channels=2)

    def test_resampling_keeps_a_tone_and_its_phase(self):
        rates = (8000, 11025, 22050, 44100, 48000)
        files = [
            encoded(tones(rate, rate, [440, 3000]), rate, subtype="FLOAT")
            for rate in rates
        ]
        expected = tones(16000, 16000, [440, 3000])
        results = self.decoded(*files, channels=2)
        self.assertEqual([got.shape for got in results], [(16000, 2)] * len(rates))
        for got in results:
            np.testing.assert_allclose(got[400:-400], expected[400:-400], atol=1e-3)

    def test_resampling_removes_what_would_alias(self):
        file = encoded(tones(48000, 48000, [9000]), 48000, subtype="FLOAT")
        self.assertLess(np.abs(self.decoded(file)[0][400:-400]).max(), 1e-5)

    def test_the_length_is_rounded(self):
        cases = [(n, rate) for n in (0, 1, 2, 3, 441, 4097) for rate in (32000, 44100)]
        cases += [(5, 100), (16385, 8000)]
        results = self.decoded(*(encoded(np.zeros(n), rate) for n, rate in cases))
        expected = [(32000 * n + rate) // (2 * rate) for n, rate in cases]
        self.assertEqual([len(each) for each in results], expected)

    def test_another_rate_is_never_passed_on(self):
        file = encoded(np.zeros(9), 8000)
        self.assert_bad(file, "8000 Hz, not 16000", resample=False)
        self.assertEqual(
            len(self.decoded(file, sample_rate=8000, resample=False)[0]), 9
        )
        self.assert_mistake(self.stages([file], sample_rate=None), "sample_rate")
        self.assert_mistake(self.stages([file], sample_rate=0), "from 1 to 768000")
        self.assert_mistake(self.stages([file], channels=0), "from 1 to 1024")
        self.assert_bad(encoded(np.zeros(9), 10), "by over 256 times")

    def test_a_speech_pipeline_is_the_same_on_any_threads(self):
        kinds = [("WAV", 44100), ("FLAC", 8000), ("OGG", 22050), ("MP3", 48000)] * 5
        files = [
            encoded(tones(rate * (i + 1) // 50, rate, [440]), rate, kind)
            for i, (kind, rate) in enumerate(kinds)
        ]
        stages = [
            *self.stages(files),
            {"filter": {"fn": "length_between", "min": 1000}},
            {"padded_batch": {"batch_size": 32, "lengths": "path"}},
        ]
        one, many = (self.joined(*stages, flags=["--threads", n]) for n in "14")
        self.assertEqual(one["path_length"].tolist(), list(range(1280, 6401, 320)))
        self.assert_same(many["path"], one["path"])

    def test_the_pipeline_of_the_manual(self):
        for shard in range(128):
            flac = encoded(np.zeros(200 * shard + 1), 8000, "FLAC")
            with tarfile.open(self.folder / f"speech-{shard:03}.tar", "w") as tar:
                for name, content in (("a.flac", flac), ("a.txt", b"words")):
                    member = tarfile.TarInfo(name)
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
        (text,) = blocks(ROOT / "docs/reference/audio.md", "text")
        lengths = sorted(self.values(text, "audio_length"))
        self.assertEqual(lengths, [400 * shard + 2 for shard in range(20, 128)])

    def test_big_endian_files(self):
        samples = tones(999, 16000, [440])
        for kind in ("WAV", "NIST"):
            big, little = (encoded(samples, kind=kind, endian=x) for x in ("BIG", None))
            self.assertNotEqual(big, little)
            self.assert_same(*self.decoded(big, little))
            self.assert_bad(big[:-20], "cut short")

    def test_files_that_state_no_length_may_be_allowed(self):
        for kind, start, claim in [
            ("WAV", 40, b"\xff" * 4),
            ("WAV", 40, bytes(4)),
            ("FLAC", 22, bytes(4)),
            ("NIST", noisy("NIST").index(b"sample_count"), b"other"),
        ]:
            whole = noisy(kind)
            file = whole[:start] + claim + whole[start + len(claim) :]
            self.assert_bad(file, "allow_unknown_length")
            self.assert_same(*self.decoded(file, whole, allow_unknown_length=True))
            self.assert_bad(whole[:9000], "cut short", allow_unknown_length=True)

    def test_an_mp3_with_no_count_is_read_to_its_end(self):
        # Its first frames are the largest, so an estimate would be too short.
        loud = np.random.default_rng(1).uniform(-0.5, 0.5, (9000, 2))
        samples = np.concatenate([loud, np.zeros((60000, 2)), loud])
        for rate, channels in [(8000, 1), (16000, 2), (44100, 1), (48000, 2)]:
            whole = encoded(samples[:, :channels], rate, "MP3")
            file = whole[whole.index(whole[:2], whole.index(b"LAME") + 36) :]
            self.assert_bad(file, "allow_unknown_length")
            options = {"sample_rate": rate, "allow_unknown_length": True}
            got, wanted = self.decoded(file + b"TAG" + bytes(125), whole, **options)
            # It keeps the silence that the encoder has put around the sound.
            extra = len(got) - len(wanted)
            self.assertIn(extra, range(2400))
            errors = [
                abs(got[n:][: len(wanted)] - wanted).max() for n in range(extra + 1)
            ]
            self.assertLess(min(errors), 1e-4)
            self.assert_bad(file[:-5], "cut short", **options)
            self.assert_bad(file + b"other bytes", "damaged", **options)

    def test_tags_are_passed_over(self):
        before = b"ID3\x04\0\0\0\0\x01\x00" + bytes(128)
        after = b"TAG" + bytes(125)
        for kind in ("WAV", "FLAC", "MP3"):
            file = noisy(kind)
            padded = before + bytes(300) + file
            plain, *tagged = self.decoded(file, before + file + after, padded)
            for each in tagged:
                self.assert_same(each, plain)


class BadFiles(AudioTest):
    def outcomes(self, files):
        """The lengths of those that are decoded, and how many are skipped."""
        stages = [*self.stages(files), {"ignore_errors": {}}]
        result = mirrorfeed("stats", self.write(text_of(*stages)), "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        stats = json.loads(result.stdout)
        field = stats["fields"]["path"]
        self.assertEqual(stats["rows"] + stats["skipped"]["count"], len(files))
        return stats["rows"], field["count"] + field["non_finite"]

    def test_no_cut_file_is_decoded(self):
        plain = [(kind, "PCM_16") for kind in ("WAV", "AIFF", "NIST", "FLAC")]
        for kind in [*plain, ("RF64", "FLOAT"), *LOSSY]:
            file = noisy(*kind)
            places = {*range(60), *range(0, len(file), 97), len(file) - 1}
            places |= {i for i in range(len(file)) if file.startswith(b"OggS", i)}
            cut = [file[:place] for place in places]
            self.assertEqual(self.outcomes([file, *cut]), (1, 48001), kind)
            self.assert_bad(file[: len(file) // 2], "cut short")

    def test_damage_gives_an_error_or_all_samples(self):
        random = np.random.default_rng(4)
        for kind in [("FLAC", "PCM_16"), *LOSSY]:
            file = noisy(*kind)
            places = random.integers(len(file) // 4, len(file) - 8, 60)
            damaged = [
                file[:i] + bytes([file[i] ^ 0x10]) + file[i + 1 :] for i in places
            ]
            decoded, samples = self.outcomes(damaged)
            self.assertEqual(samples, decoded * 48001, kind)
            # MP3 has no checksums.
            self.assertTrue(decoded == 0 or kind[0] == "MP3", kind)

    def test_a_header_that_claims_too_little(self):
        wav, flac = bytearray(noisy("WAV")), bytearray(noisy("FLAC"))
        for size in (0, 1000):
            wav[40:44] = size.to_bytes(4, "little")
            self.assert_bad(bytes(wav), f"claims {size} bytes of samples")
        flac[22:26] = (4096).to_bytes(4, "big")
        self.assert_bad(bytes(flac), "more than the 4096 samples")
        self.assert_bad(noisy("OGG") * 2, "second Ogg stream")
        self.assert_bad(noisy("MP3") * 2, "more audio follows")

    def test_a_page_that_is_missing(self):
        pages = noisy("OGG").split(b"OggS")
        self.assert_bad(b"OggS".join(pages[:3] + pages[4:]), "page is missing")

    def test_a_header_that_states_no_length(self):
        wav, flac = bytearray(noisy("WAV")), bytearray(noisy("FLAC"))
        wav[40:44], flac[22:26] = b"\xff" * 4, bytes(4)
        self.assert_bad(bytes(wav), "written to a pipe")
        self.assert_bad(bytes(flac), "states no length")
        self.assert_bad(noisy("MP3").replace(b"Xing", bytes(4)), "no Xing or Info")

    def test_a_claim_is_checked_before_it_is_allocated(self):
        flac = bytearray(noisy("FLAC"))
        flac[22:26] = (2**32 - 1).to_bytes(4, "big")
        self.assert_bad(bytes(flac), "the limit is 1000000000")
        flac[22:26] = (10**8).to_bytes(4, "big")
        text = text_of(*self.stages([bytes(flac)]), options={"memory_budget": "64MiB"})
        self.assert_refused(text, "memory_budget")

    def test_other_content(self):
        self.assert_bad(b"", "it is empty")
        self.assert_bad(b"clips/one.wav", "apply read_file first")
        shorten = noisy("NIST").replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")
        for file, words in [
            (noisy("AU"), "an AU file"),
            (noisy("CAF"), "a CAF file"),
            (noisy("W64"), "a Wave64 file"),
            (b"\0\0\0\x1cftypM4A " + bytes(20), "an MP4 or M4A file"),
            (shorten, "compressed SPHERE"),
            (bytes(range(99)), "not a WAV, AIFF, SPHERE, FLAC, Ogg or MP3 file"),
        ]:
            result = self.assert_refused(text_of(*self.stages([file])), words)
            self.assertNotIn("read_file first", result.stderr)
        wav = bytearray(noisy("WAV"))
        wav[22:24] = bytes(2)
        self.assert_bad(bytes(wav), "header cannot be read")


class Inspect(AudioTest):
    def test_it_prints_a_pipeline_that_runs(self):
        for kind in ("WAV", "RF64", "AIFF", "NIST", "FLAC", "OGG", "MP3"):
            file = encoded(tones(3000, 22050, [440, 880]), 22050, kind)
            result = mirrorfeed("inspect", self.put("a [1].sound", file))
            self.assertEqual((result.returncode, result.stderr), (0, ""))
            self.assertIn("# format: audio", result.stdout)
            self.assertIn("sample_rate: 22050, channels: 2", result.stdout)
            (step,) = self.dump(result.stdout, "--replicas", "1")
            self.assertEqual(step["replicas"][0]["audio"]["shape"], [1, 3000, 2])

    def test_it_reports_damage(self):
        result = mirrorfeed("inspect", self.put("cut.flac", noisy("FLAC")[:9000]))
        self.assert_fails(result, 1, "cut.flac", "cut short")


class Module(AudioTest):
    def test_the_command_links_none_of_its_libraries(self):
        linked = subprocess.check_output(["ldd", BIN / "mirrorfeed"], text=True)
        self.assertNotRegex(linked, "sndfile|soxr|libogg")

    def test_without_it_the_error_says_how_to_get_it(self):
        (self.folder / "bin").mkdir()
        moved = shutil.copy(BIN / "mirrorfeed", self.folder / "bin")
        call = [moved, "run", self.write(text_of(*self.stages([noisy("WAV")])))]
        environment = {**os.environ, "MIRRORFEED_MODULE_PATH": ""}
        result = subprocess.run(call, env=environment, capture_output=True, text=True)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("run scripts/install-format-dependencies", result.stderr)


if __name__ == "__main__":
    if not MODULE.exists():
        print("The module that decodes audio is not built.")
        sys.exit(77)
    unittest.main()

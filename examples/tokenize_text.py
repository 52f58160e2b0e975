"""Tokenises text or chats with Hugging Face's tokenizers, and packs or saves them.

    python examples/tokenize_text.py 'web/*.parquet' --model DIR --save out/web
    python examples/tokenize_text.py 'chats/*.jsonl.zst' --model DIR --chat --pack 2048

DIR has a model's tokenizer.json and tokenizer_config.json. Rows have the column `text`,
or with --chat a list `messages` of `role` and `content`. Only the assistant's tokens
are then 1 in `loss_mask`. Several workers share a save: start it with torchrun, or set
RANK and WORLD_SIZE. It needs `pip install 'tokenizers>=1' jinja2`.
"""

import argparse
import functools
import hashlib
import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

import mirrorfeed as mf

Batch = dict[str, Any]
Message = dict[str, str]
Tokens = NDArray[np.int32]
TOKENS = {"tokens": ("int32", [None])}


def refuse(message: str) -> NoReturn:
    raise ValueError(message)


class Model:
    """A model's tokenizer and chat template."""

    def __init__(self, folder: Path, end_of_text: str | None) -> None:
        config = json.loads((folder / "tokenizer_config.json").read_text("utf-8"))
        if (file := folder / "chat_template.jinja").exists():
            config["chat_template"] = file.read_text("utf-8")
        special = {
            name: value["content"] if isinstance(value, dict) else value
            for name, value in config.items()
            if name.endswith("_token")
        }
        self.special = special
        self.template_text = config.get("chat_template")
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # Its file may ask for these, and no token must be lost or made up.
        tokenizer.truncation = tokenizer.padding = None
        self.tokenizer = tokenizer.compile()
        self.end = self.tokenizer.token_to_id(
            end_of_text or special.get("eos_token") or ""
        )
        whole = f"{tokenizer.to_str()}{config}{self.end}"
        self.digest = hashlib.sha256(whole.encode()).hexdigest()

    @functools.cached_property
    def template(self) -> Template:
        """With the additions to Jinja that Hugging Face's templates rely on."""
        text = self.template_text
        if isinstance(text, list):
            text = {each["name"]: each["template"] for each in text}.get("default")
        if not text:
            refuse("the model has no chat template")
        # These tags mark the answers, which `render` finds for itself.
        text = re.sub(r"({%-?\s*)generation\b", r"\1if true", text)
        text = re.sub(r"({%-?\s*)endgeneration\b", r"\1endif", text)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = functools.partial(
            json.dumps, ensure_ascii=False
        )
        # One time for all, so that a chat's starts agree with its whole text.
        functions = {"raise_exception": refuse, "strftime_now": datetime.now().strftime}
        return environment.from_string(text, self.special | functions)

    def encode_texts(self, batch: Batch) -> Batch:
        if self.end is None:
            refuse("--end-of-text must name a token of the vocabulary")
        # A text that spells a special token must not become one.
        encodings = self.tokenizer.encode_batch(
            list(batch["text"]), encode_special_tokens=True
        )
        return {"tokens": [np.append(ids_of(each), self.end) for each in encodings]}

    def encode_chats(self, batch: Batch) -> Batch:
        chats = [
            self.render([{"role": a, "content": b} for a, b in zip(*each, strict=True)])
            for each in zip(batch["roles"], batch["contents"], strict=True)
        ]
        # The template has written the special tokens.
        encodings = iter(
            self.tokenizer.encode_batch(
                [text for texts in chats for text in texts], add_special_tokens=False
            )
        )
        result: Batch = {"tokens": [], "loss_mask": []}
        for texts in chats:
            tokens, *starts = (ids_of(next(encodings)) for _ in texts)
            bounds = [shared_length(tokens, start) for start in starts]
            mask = np.zeros(len(tokens), np.uint8)
            for first, end in zip(bounds[0::2], bounds[1::2], strict=True):
                mask[first:end] = 1
            result["tokens"].append(tokens)
            result["loss_mask"].append(mask)
        return result

    def render(self, messages: list[Message]) -> list[str]:
        """The chat's text, and then its text before and after each answer."""
        render = self.template.render
        texts = [render(messages=messages)]
        for i, message in enumerate(messages):
            if message["role"] == "assistant":
                texts.append(render(messages=messages[:i], add_generation_prompt=True))
                texts.append(render(messages=messages[: i + 1]))
        if not all(map(texts[0].startswith, texts)):
            refuse("the template rewrites earlier turns, so no mask can be found")
        return texts


def ids_of(encoding: Encoding) -> Tokens:
    return np.from_dlpack(encoding.ids_dlpack).astype(np.int32)


def shared_length(whole: Tokens, start: Tokens) -> int:
    """It is less than that of `start` if a token spans the place where that ends."""
    length = min(len(whole), len(start))
    return int(np.argmin(np.append(whole[:length] == start[:length], False)))


def documents(files: str, model: Model, chat: bool) -> mf.Dataset:
    read = mf.parquet if files.endswith(".parquet") else mf.jsonl
    if not chat:
        rows = read(files, columns=["text"])
        return rows.map_batches(model.encode_texts, pure=True, output=TOKENS)
    strings = {"dtype": "string", "shape": [-1]}
    columns = {
        "roles": {"from": "messages.role", **strings},
        "contents": {"from": "messages.content", **strings},
    }
    output = TOKENS | {"loss_mask": ("uint8", [None])}
    rows = read(files, columns=columns)
    return rows.map_batches(model.encode_chats, pure=True, output=output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", help="a glob of .parquet or of JSON Lines files")
    parser.add_argument("--model", type=Path, required=True, metavar="DIR")
    parser.add_argument("--chat", action="store_true")
    parser.add_argument("--end-of-text", metavar="TOKEN", help="by default eos_token")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--save", metavar="PREFIX", help="as a Megatron corpus")
    action.add_argument("--pack", type=int, metavar="LENGTH", help="and count the rows")
    options = parser.parse_args()
    model = Model(options.model, options.end_of_text)
    data = documents(options.files, model, options.chat)

    if options.save:
        saved = data.save_corpus(
            options.save,
            workers=int(os.environ.get("WORLD_SIZE", 1)),
            worker_index=int(os.environ.get("RANK", 0)),
            # Parts that another tokenizer has left there are not joined.
            run=model.digest,
        )
        what = "the corpus" if saved.is_complete else "this worker's part"
        print(f"{what} has {saved.documents} documents and {saved.tokens} tokens")
        return

    # A chat is kept whole if it fits, since an answer needs its prompt.
    if options.chat:
        packed = data.pack(options.pack, method="best_fit", overlong="split")
    else:
        packed = data.pack(options.pack)
    rows = tokens = with_loss = 0
    for batch in packed.batch(8):
        is_token = batch["segments"] > 0
        rows += len(is_token)
        tokens += is_token.sum()
        with_loss += batch.get("loss_mask", is_token).sum()
    print(f"{rows} rows have {tokens} tokens, {with_loss} of them with a loss")


if __name__ == "__main__":
    main()

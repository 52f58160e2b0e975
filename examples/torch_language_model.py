"""Trains a small transformer on blended, packed corpora, and goes on from a checkpoint.

    torchrun --nproc-per-node 4 examples/torch_language_model.py \\
        --data 5 out/web 2 out/code 1 out/books --vocabulary 49152 --checkpoint run.pt

Kill it, and start it again on any number of ranks, with another --batch-size or other
weights. Each corpus goes on from its next token. tokenize_text.py makes the corpora.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

import mirrorfeed as mf

WIDTH = 64
HEADS = 4


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, WIDTH)
        self.positions = nn.Embedding(length, WIDTH)
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.logits = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary))

    def forward(self, inputs: Tensor, segments: Tensor, positions: Tensor) -> Tensor:
        # A token sees only those before it in its own document.
        is_visible = (segments[:, :, None] == segments[:, None, :]).tril()
        mask = ~is_visible.repeat_interleave(HEADS, dim=0)
        hidden = self.layers(self.tokens(inputs) + self.positions(positions), mask)
        logits: Tensor = self.logits(hidden)
        return logits


def batches(options: argparse.Namespace) -> mf.Dataset:
    # Packed rows are blended, so the weights are shares of the tokens.
    sources = [
        mf.token_documents(prefix).global_shuffle(seed=1).repeat().pack(options.length)
        for prefix in options.data[1::2]
    ]
    rows = mf.blend(sources, weights=[float(each) for each in options.data[::2]])
    return rows.map(mf.fn.next_token_targets()).batch(options.batch_size)


def save(path: Path, state: dict[str, object]) -> None:
    """Whole or not at all."""
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def train(options: argparse.Namespace) -> None:
    loader = mf.torch.DataLoader(batches(options), loss_tokens="targets")
    torch.manual_seed(0)
    model = Transformer(options.vocabulary, options.length).to(loader.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "loader": loader}
    if options.checkpoint and options.checkpoint.exists():
        saved = torch.load(options.checkpoint, "cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    replicated = nn.parallel.DistributedDataParallel(model)

    for batch in loader:
        if batch.step >= options.steps:
            break
        if options.record:
            with (options.record / f"{loader.rank}.jsonl").open("a") as file:
                print(json.dumps([batch.step, batch["inputs"].tolist()]), file=file)
        logits = replicated(batch["inputs"], batch["segments"], batch["positions"])
        total = nn.functional.cross_entropy(
            logits.flatten(0, 1), batch["targets"].flatten(), reduction="sum"
        )
        loss = total / max(batch.global_loss_tokens, 1)
        # DDP takes the mean over the ranks.
        (loss * loader.world_size).backward()
        optimizer.step()
        optimizer.zero_grad()
        if (batch.step + 1) % options.save_every == 0:
            loss = loss.detach()
            dist.all_reduce(loss)
            state = {name: part.state_dict() for name, part in parts.items()}
            if loader.rank == 0:
                if options.checkpoint:
                    save(options.checkpoint, state)
                report = f"loss {loss:.4f}, rows {loader.taken()}"
                print(f"{batch.step + 1} steps: {report}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", nargs="+", required=True, metavar="WEIGHT PREFIX")
    parser.add_argument("--vocabulary", type=int, required=True)
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--batch-size", type=int, default=16, help="of all ranks")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--save-every", type=int, default=20, metavar="STEPS")
    parser.add_argument(
        "--record", type=Path, metavar="DIR", help="where each rank lists its tokens"
    )
    options = parser.parse_args()
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    train(options)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

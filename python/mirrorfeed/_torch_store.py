"""A mailbox in the store of a process group, which takes no part in its collectives."""

import secrets
from typing import Any


class StoreMailbox:
    """Messages are keys, under a prefix that rank 0 draws for this strategy.

    torchrun's store outlives a failed attempt and a change of members, and each node
    counts restarts by itself. So only a random token tells this strategy's keys from
    older ones: each rank posts one, and rank 0 answers it with the prefix. That goes on
    within `receive`, which all ranks call until each has heard from the others.
    """

    def __init__(self, store: Any, rank: int, size: int, name: str = "") -> None:
        # A connection of its own, since a wait of the trainer's holds theirs.
        self._store = store.clone()
        self._root = f"mirrorfeed{name}"
        self._rank = rank
        self._token = secrets.token_hex(16).encode()
        self._prefix: str | None = None
        self._unsent: list[tuple[int, bytes]] = []
        self._received = 0
        # On rank 0: those that have not joined, and the token last answered for each.
        self._absent: dict[int, bytes | None] = {}
        if rank == 0:
            self._prefix = f"{self._root}/{self._token.decode()}"
            self._absent = dict.fromkeys(range(1, size))
        else:
            self._store.set(f"{self._root}/token/{rank}", self._token)

    def send(self, worker: int, message: bytes) -> None:
        if self._prefix is None:
            self._unsent.append((worker, message))
            return
        number = self._store.add(f"{self._prefix}/{worker}/sent", 1)
        self._store.set(f"{self._prefix}/{worker}/{number}", message)

    def receive(self) -> bytes | None:
        if self._prefix is None and not self._join():
            return None
        key = f"{self._prefix}/{self._rank}/{self._received + 1}"
        if (message := self._get(key)) is None:
            self._answer_tokens()
            return None
        self._store.delete_key(key)
        self._received += 1
        return message

    def _join(self) -> bool:
        answer = self._get(f"{self._root}/answer/{self._rank}") or b""
        token, _, prefix = answer.partition(b" ")
        if token != self._token:
            return False
        self._prefix = prefix.decode()
        self._store.add(f"{self._prefix}/{self._rank}/joined", 1)
        while self._unsent:
            self.send(*self._unsent.pop(0))
        return True

    def _answer_tokens(self) -> None:
        for rank, answered in list(self._absent.items()):
            # First, since a rank that has joined may post that of its next strategy.
            token = self._get(f"{self._root}/token/{rank}")
            if token is None:
                continue
            if self._store.check([f"{self._prefix}/{rank}/joined"]):
                del self._absent[rank]
            elif token != answered:
                answer = f"{token.decode()} {self._prefix}"
                self._store.set(f"{self._root}/answer/{rank}", answer)
                self._absent[rank] = token

    def _get(self, key: str) -> bytes | None:
        """The store's own `get` waits for the key."""
        return bytes(self._store.get(key)) if self._store.check([key]) else None

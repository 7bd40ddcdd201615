"""Made-up inputs for the PGO benchmarks. The seed decides their shape as well as their words."""

import json
import math
import random
from typing import TypedDict
from xml.sax.saxutils import escape


class Item(TypedDict):
    name: str
    price: int
    title: str
    tags: list[str]
    items: list["Item"]


class Author(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.longest_word = 7 + 2 * seed
        self.most_tags = 2 + seed

    def word(self) -> str:
        return "".join(self.choices("abcdefghiklmnoprstu", k=self.randint(2, self.longest_word)))

    def sentence(self) -> str:
        rare = ["&", "<", '"so"', "café"]
        count = self.randint(1, 10)
        return " ".join(
            self.choice(rare) if self.random() < 0.03 else self.word() for _ in range(count)
        )

    def items(self, count: int) -> list[Item]:
        return [
            Item(
                name=self.word(),
                price=self.randrange(1000),
                title=self.sentence(),
                tags=[self.word() for _ in range(self.randint(0, self.most_tags))],
                items=self.items(self.choice([0, 0, 0, 1, 2])),
            )
            for _ in range(count)
        ]


def as_xml(item: Item) -> str:
    parts = [f'<item name="{item["name"]}" price="{item["price"]}">']
    parts += [f"<title>{escape(item['title'])}</title>"]
    parts += [f"<tag>{tag}</tag>" for tag in item["tags"]]
    return "\n  ".join([*parts, *map(as_xml, item["items"]), "</item>"])


def xml_catalog(seed: int) -> bytes:
    return "\n".join(["<catalog>", *map(as_xml, Author(seed).items(600)), "</catalog>"]).encode()


def json_catalog(seed: int) -> bytes:
    return json.dumps(Author(seed).items(600), indent=seed).encode()


def cache_requests(seed: int) -> bytes:
    """In memcached's text protocol: mostly reads, of which some miss."""
    author = Author(seed)
    keys = [f"{author.word()}:{number}" for number in range(2000)]

    def request() -> str:
        key, value = author.choice(keys), author.word() * author.randint(1, 8)
        forms = {
            f"mg {key} v": 80,
            f"mg {key} s v t f k": 20,
            f"get {' '.join(author.sample(keys, 20 * seed))}": 1,
            f"set {key} 0 0 {len(value)} noreply\r\n{value}": 30 + 10 * seed,
            f"ms {key} {len(value)} T900 q\r\n{value}": 10,
            f"add n{key} 0 0 1 noreply\r\n0": 10,
            f"incr n{key} 1 noreply": 10,
            f"touch {key} 900 noreply": 10,
            f"delete {key} noreply": 10,
        }
        return author.choices(list(forms), list(forms.values()))[0]

    return "".join(f"{request()}\r\n" for _ in range(20000)).encode()


def picture(seed: int) -> bytes:
    """A PPM file with tiles of waves, some flat and some grainy."""
    chance, width, height, tile = random.Random(seed), 400 + 56 * seed, 400, 30 + 13 * seed
    grains = [0, 2, 9]
    looks = [(chance.random() / 9, chance.random() / 9, chance.choice(grains)) for _ in range(61)]
    pixels = bytearray()
    for y in range(height):
        for x in range(width):
            across, down, grain = looks[(x // tile + 17 * (y // tile)) % len(looks)]
            light = 128 + 60 * math.sin(x * across + y * down) + chance.randint(-grain, grain)
            pixels.extend(int(light + tint) for tint in (400 * across, 0, -400 * down))
    return f"P6 {width} {height} 255\n".encode() + pixels

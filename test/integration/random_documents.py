"""Seeded JSON texts. They are written as text, because json.dumps cannot repeat a key or keep a number's spelling."""

import random

# Several spell the same key.
KEYS = ["a", r"\u0061", "A", "b", "k_1", "a.b", "", "é", r"\u00e9", "id", r"q\"", "a key of more than sixteen bytes"]
STRING_PARTS = [
    *["a", "030", " ", "é", "😀", "{", "}", "[", "]", ",", ":", "\x7f", "\ufeff", "2025-01-01 10:00:00"],
    *[r"\"", r"\\", r"\/", r"\b\f\r\t", r"}\n{", r"\u001f", r"\uffff", r"\ud83d\ude00", r"\\u0000"],
]
EDGE_NUMBERS = [
    *["0", "-0", "-0.0", "0e5", "0E-70", "1.50", "2E3", "1e+2", "1e400", "1e-400", "1e-63", "1e-64", "1e255", "1e256"],
    *[str(sign * 2**63 + step) for sign in (1, -1) for step in (-1, 0, 1)],
    *["9" * 18, "9" * 19, "0." + "0" * 17 + "1", "9.223372036854775807", "883406386745030.3", "10000", "0.0001"],
]
DAMAGE = [
    *(bytes([byte]) for byte in b'{}[],:"\\ \t\r\n0159.-+eEtfnu/x\x00\x0c\x1a\x1f\x80\xc3\xff'),
    *[rb"\u0000", rb"\ud83d", rb"\udc00", rb"\u12", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80", b"e999999"],
]


class RandomJson(random.Random):
    def digits(self, most):
        return "".join(self.choices("0123456789", k=self.randint(1, most)))

    def number(self):
        if self.random() < 0.2:
            return self.choice(EDGE_NUMBERS)
        most = self.choice([2, 9, 20, 40])
        fraction = self.choice(["", f".{self.digits(most)}"])
        exponent = self.choice(["", "", f"{self.choice('eE')}{self.choice(['', '+', '-'])}{self.digits(2)}"])
        return f"{self.choice(['', '-'])}{int(self.digits(most))}{fraction}{exponent}"

    def amount(self):
        """Mostly cents, and sometimes with the noise of a double."""
        return repr(self.randint(-(10**6), 10**6) / 100 + self.randint(0, 99) / 100)

    def string(self):
        return '"' + "".join(self.choices(STRING_PARTS, k=self.choice([0, 1, 2, 5, 20]))) + '"'

    def array(self, elements, spaces=("",)):
        return "[" + ",".join(self.choice(spaces) + element for element in elements) + self.choice(spaces) + "]"

    def object(self, members, spaces=("",)):
        pairs = (
            f'{self.choice(spaces)}"{key}"{self.choice(spaces)}:{self.choice(spaces)}{value}' for key, value in members
        )
        return "{" + ",".join(pairs) + self.choice(spaces) + "}"

    def value(self, levels, spaces=("",)):
        kind = self.randrange(6 if levels > 0 else 3)
        if kind < 3:
            return [self.number, self.string, lambda: self.choice(["null", "true", "false"])][kind]()
        children = [self.value(levels - 1, spaces) for _ in range(self.randrange(5))]
        if kind == 3:
            return self.array(children, spaces)
        return self.object([(self.choice(KEYS), child) for child in children], spaces)

    def nested(self, levels):
        text = self.value(1)
        for level in range(levels):
            text = f"[{text},1]" if level % 3 == 0 else f'{{"n":{text},"m":{level}}}'
        return text

    def document(self, number, spaces=("",)):
        """An object whose members each suit another encoding."""
        members = [
            ("rising", str(number * 3)),
            ("amounts", self.array(self.amount() for _ in range(3))),
            ("few", f'"{self.choice(["red", "green", ""])}"'),
            ("few then many", f'"{self.randrange(5) if number < 1000 else number}"'),
            ("unique", f'"{self.getrandbits(128):x}"'),
            ("number", self.number()),
            ("map", self.object((f"k{self.randrange(20_000)}", self.value(0)) for _ in range(self.randrange(4)))),
            *((self.choice(KEYS), self.value(3, spaces)) for _ in range(2)),
        ]
        if self.random() < 0.01:
            members.append(("deep", self.nested(self.randint(55, 90))))
        if self.random() < 0.3:
            members = self.choices(members, k=self.randrange(len(members)))
        return self.object(members, spaces)

    def damaged(self, text):
        data = text.encode()
        for _ in range(self.randint(1, 2)):
            at = self.randint(0, len(data))
            data = (
                data[:at]
                + self.choice([b"", self.choice(DAMAGE), self.choice(DAMAGE)])
                + data[at + self.randrange(2) :]
            )
        return data

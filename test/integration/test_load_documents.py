"""A loaded document reads back as jsonb reads its text, and what jsonb refuses is refused."""

import gzip
import json
import random
import re
from collections import Counter

import psycopg
import pytest

from loading import WHOLE_VALUES, as_jsonb, column, create_docs, load, refusal, rows, stored, stored_bodies, write
from random_documents import RandomJson

BOM = "\ufeff"
MAX_DOCUMENT_BYTES = 64 << 20
MAX_DEPTH = 1000

LAYOUTS = {
    "lines": lambda texts: "".join(text + "\n" for text in texts),
    "no last newline": "\n".join,
    "windows": lambda texts: BOM + "".join(text + "\r\n" for text in texts),
    "joined windows files": lambda texts: "".join(BOM + text + "\r\n" for text in texts),
    "blank lines": lambda texts: "\n \t\n".join(["", *texts, ""]),
    "indented": lambda texts: "".join(f"  {text}\n" for text in texts),
    "sequence": lambda texts: "".join(f"\x1e{text}\n" for text in texts),
    "concatenated": "".join,
    "two to a line": lambda texts: "".join(text + " \n"[i % 2] for i, text in enumerate(texts)),
    "array": lambda texts: "[" + ",".join(texts) + "]",
    "array of lines": lambda texts: "[\n" + ",\n".join(texts) + "\n]\n",
    "arrays among lines": lambda texts: "\n".join(f"[{text}]" if i % 3 else text for i, text in enumerate(texts)),
}

AWKWARD_DOCUMENTS = [
    *['{"n":9223372036854775808}', '{"n":%s}' % ("123" * 13), '{"n":1e400}', '{"n":9e131071}', '{"n":1e-16383}'],
    *['{"x":883406386745030.3}', '{"x":1.50}', '{"x":1.5}', '{"x":-0.0}', '{"x":2E3}'],
    *[r'{"s":"a\\u0000b"}', r'{"s":"\ud83d\ude00"}', r'{"q":"say \"hi\"\n"}'],
    *['{"a":1,"a":2}', r'{"a":1,"\u0061":2}', '{"k":1,"K":2,"k_1":3,"a.b":4,"a":{"b":5},"":6}'],
    '{"id":"030","t":"2025-01-01 10:00:00"}',
    *['{"a":"1"}', '{"a":[1]}', '{"a":null}', "{}", '{"a":[]}', '{"a":{}}'],
]


@pytest.fixture
def docs(db):
    create_docs(db)
    return db


def zstd_frame(data, window_log=17, repeats=False):
    """The data as it is or, with `repeats`, each of its bytes repeated for a whole block."""
    size = 128 << 10
    parts = [data[at : at + 1] for at in range(len(data))] if repeats else re.findall(b"(?s).{1,%d}" % size, data)
    headers = [size << 3 | 2 if repeats else len(part) << 3 for part in parts]
    blocks = b"".join(header.to_bytes(3, "little") + part for header, part in zip(headers, parts, strict=True))
    return b"\x28\xb5\x2f\xfd\x00" + bytes([window_log - 10 << 3]) + blocks + b"\x01\x00\x00"


def jsonb_text(db, data):
    """None if jsonb refuses the bytes."""
    try:
        return db.execute("SELECT convert_from(%s, 'UTF8')::jsonb::text", [data]).fetchone()[0]
    except psycopg.DataError:
        return None


def test_awkward_documents(docs, folder):
    load(docs, write(folder, "\n".join(AWKWARD_DOCUMENTS)))
    assert stored(docs) == as_jsonb(docs, AWKWARD_DOCUMENTS)

    docs.execute("SET jsonlake.column_scan = require")
    assert column(docs, "SELECT count(*) FROM docs WHERE data ->> 'a' = '2'") == [2]
    similar = "data ->> 'k', data ->> 'K', data ->> 'k_1', data ->> 'a.b', data #>> '{a,b}', data ->> ''"
    assert rows(docs, f"SELECT {similar} FROM docs WHERE data ->> 'k' = '1'") == [tuple("123456")]


def test_similar_keys_are_distinct_in_a_generated_view(docs, folder):
    load(docs, write(folder, '{"k":1,"K":2,"k_1":3,"a.b":4,"a":{"b":5},"":6}'))
    docs.execute("SELECT jsonlake.create_views('docs', 'flat')")
    assert set("123456") <= {str(value) for value in rows(docs, "SELECT * FROM flat")[0]}


def test_arrays_of_records(docs, folder):
    """They are shredded a column at a time, as long as they are regular."""
    chance = random.Random(8)

    def record(oddity):
        members = {"n": chance.randrange(999) / 4, "few": f"w{chance.randrange(900)}", "many": str(chance.random())[:7]}
        if chance.random() >= oddity:
            return members
        odd = chance.choice([None, "text", 7, [], [1], {"n": 1}])
        return chance.choice([odd, {**members, chance.choice([*members, "new"]): odd}, {"many": "", "n": 1, "few": ""}])

    def table(oddity):
        return [record(oddity) for _ in range(chance.choice([0, 1, 63, 64, 65, 500]))]

    texts = [json.dumps({"regular": table(0), "odd": table(0.02 if n > 20 else 0)}) for n in range(400)]
    docs.execute("SET jsonlake.load_threads = 1")
    load(docs, write(folder, "\n".join(texts)))
    assert stored(docs) == as_jsonb(docs, texts)
    guide = "SELECT documents FROM jsonlake.data_guide('docs') WHERE path = '$.regular[*].few'"
    assert column(docs, guide) == [sum(bool(json.loads(text)["regular"]) for text in texts)]


@pytest.mark.parametrize("on_duplicate", ["error", "skip"])
def test_readers_take_turns_with_what_needs_much_memory(docs, folder, on_duplicate):
    chance = random.Random(9)
    lengths = []
    for number in range(6):
        sizes = [chance.choice([1 << 20, 3 << 20]) if n % 700 == 0 else chance.randrange(900) for n in range(1500)]
        lengths += sizes
        data = LAYOUTS[["lines", "array"][number % 2]](['{"s":"' + "x" * size + '"}' for size in sizes]).encode()
        write(folder, zstd_frame(data, window_log=27) if number < 4 else data, str(number))
    docs.execute("SET jsonlake.load_threads = 64")
    load(docs, folder / "*", on_duplicate=on_duplicate)
    assert column(docs, "SELECT length(data ->> 's') FROM docs ORDER BY 1") == sorted(lengths)


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (1, "SET jsonlake.load_threads = 1"),
        (2, "SET jsonlake.load_threads = 4; SET jsonlake.load_memory = '1MB'"),
        (3, "ALTER TABLE docs ADD COLUMN makes_it_an_insert int"),
    ],
)
def test_random_documents(docs, folder, seed, settings):
    generator = RandomJson(seed)
    texts = [generator.document(number) for number in range(5000)]
    docs.execute(settings)
    loaded = load(docs, write(folder, "\n".join(texts)))
    assert loaded.documents == len(texts)
    assert stored(docs) == as_jsonb(docs, texts)
    assert column(docs, "SELECT count(DISTINCT _id) FROM docs WHERE _id = data ->> '_id'") == [len(texts)]


@pytest.mark.parametrize("spaces", [[""], ["", " ", "\n", "\r\n\t"]], ids=["compact", "spread"])
def test_layouts(docs, folder, spaces):
    generator = RandomJson(4)
    texts = [generator.document(number, spaces) for number in range(800)]
    expected = as_jsonb(docs, texts)
    for name, layout in LAYOUTS.items():
        with docs.transaction(force_rollback=True):
            load(docs, write(folder, layout(texts)))
            assert stored(docs) == expected, name


def test_any_value_in_an_envelope(docs, folder):
    generator = RandomJson(5)
    texts = ["[1,2]", "[3,4]", *(generator.value(3) for _ in range(2000))]
    expected = as_jsonb(docs, texts)
    for layout, arguments in [("lines", WHOLE_VALUES), ("array", {"envelope": True})]:
        with docs.transaction(force_rollback=True):
            load(docs, write(folder, LAYOUTS[layout](texts)), **arguments)
            assert stored_bodies(docs) == expected, layout


def test_damaged_texts_are_accepted_exactly_when_jsonb_accepts_them(docs, folder):
    generator = RandomJson(6)
    accepted = Counter()
    for _ in range(1500):
        # The last member keeps damage from making a text that is valid as several values.
        data = b'{"v":' + generator.damaged(generator.value(2, ["", "", " ", "\n"])) + b',"end":0}'
        path = write(folder, data)
        if (expected := jsonb_text(docs, data)) is None:
            assert refusal(docs, path, force=True).sqlstate.startswith("22"), data
        else:
            accepted[expected] += 1
            load(docs, path, force=True)
    assert 200 < accepted.total() < 1300
    assert stored(docs) == accepted


def test_a_file_cut_anywhere_inside_a_document_is_refused(docs, folder):
    for whole, first_cut in [('{"a":1}\n{"b":[1.5,"x\\"é",true],"c":{}}', 9), ('[{"a":1},\n{"b":2}]', 1)]:
        for cut in range(first_cut, len(whole.encode())):
            assert refusal(docs, write(folder, whole.encode()[:cut])).sqlstate in ("22P02", "22021"), cut
    assert not stored(docs)


def test_files_without_documents(docs, folder):
    for number, content in enumerate(["", "\n\n", BOM, "[]", " [\n] []", gzip.compress(b"")]):
        write(folder, content, f"{number}.json")
    loaded = load(docs, folder / "*.json")
    assert (loaded.files, loaded.documents) == (6, 0)


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "Windows-1252"])
def test_another_encoding_loads_once_it_is_named(docs, folder, encoding):
    word = "é€" if encoding == "Windows-1252" else "é€😀"
    texts = [f'{{"s":"{word * (number % 7)}"}}' for number in range(1, 30_000)]
    for number, layout in enumerate(["lines", "array"]):
        data = LAYOUTS[layout](texts).encode(encoding)
        error = refusal(docs, write(folder, gzip.compress(data, 1) if number else data, layout))
        assert (error.sqlstate, "argument encoding" in error.message_hint) == ("22021", True)
    load(docs, folder / "*", encoding=encoding)
    assert stored(docs) == as_jsonb(docs, texts * 2)


def test_text_that_is_not_in_the_named_encoding(docs, folder):
    for data, encoding in [(b'{}\n{}\n{"s":"\x81"}\n{}', "CP1252"), ("{}\n{}\n{}".encode("utf-16")[:-1], "UTF-16")]:
        error = refusal(docs, write(folder, data), encoding=encoding)
        assert (error.sqlstate, "line 3 of" in error.message_primary) == ("22021", True)


@pytest.mark.parametrize("compress", [gzip.compress, zstd_frame])
def test_compressed_streams_in_a_row(docs, folder, compress):
    data = compress(b'{"a":1}\n{"a"') + compress(b":2}\n")
    assert refusal(docs, write(folder, data[:-1])).message_primary == f'could not decompress "{folder}/a.json"'
    assert load(docs, write(folder, data)).bytes == 16
    assert stored(docs) == as_jsonb(docs, ['{"a":1}', '{"a":2}'])


def test_depth_limit(docs, folder):
    def nested(levels):
        return '{"a":' * levels + "1" + "}" * levels

    for arguments, levels in [({}, MAX_DEPTH), ({"envelope": True}, MAX_DEPTH - 1), (WHOLE_VALUES, MAX_DEPTH - 1)]:
        for too_deep in (levels + 1, 100_000):
            error = refusal(docs, write(folder, nested(too_deep)), **arguments)
            assert (error.sqlstate, "1000 levels" in error.message_detail) == ("54000", True)
        with docs.transaction(force_rollback=True):
            load(docs, write(folder, nested(levels)), **arguments)
            assert (stored_bodies if arguments else stored)(docs) == as_jsonb(docs, [nested(levels)])


def test_size_limit(docs, folder):
    letters = MAX_DOCUMENT_BYTES - len('{"s":""}')
    load(docs, write(folder, '{}\n{"s":"' + "x" * letters + '"}\r\n{}'))
    assert column(docs, "SELECT length(data ->> 's') FROM docs ORDER BY 1") == [letters, None, None]

    error = refusal(docs, write(folder, '{}\n{"s":"' + "x" * (letters + 1) + '"}\n', "b.json"))
    assert (error.sqlstate, error.message_detail) == ("54000", "The limit is 64 MB.")
    assert "line 2" in error.message_primary


def repeated_gzip(start, megabyte, count, end=b"", level=1):
    return gzip.compress(start) + gzip.compress(megabyte, level) * count + gzip.compress(end)


def peak_megabytes(db):
    """Shared buffers count too, which the tests' servers have few of."""
    return column(db, r"SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::int / 1024")[0]


def test_limits_refuse_terabytes_in_little_memory(docs, folder):
    for start, byte, limit in [(b"", b" ", "500 times"), (b'{"s":"', b"x", "64 MB."), (b'{"a":', b"[", "64 MB.")]:
        gigabyte = zstd_frame(byte * 8192, repeats=True)
        error = refusal(docs, write(folder, zstd_frame(start) + gigabyte * 1024), reject_limit=10)
        assert (error.sqlstate, limit in error.message_detail) == ("54000", True)
    assert peak_megabytes(docs) < 512

    docs.execute("SET jsonlake.max_compression_ratio = 0")
    assert load(docs, write(folder, repeated_gzip(b"", b" " * (1 << 20), 200, b"{}", level=9))).documents == 1


def test_too_many_values_are_refused_in_little_memory(docs, folder):
    error = refusal(docs, write(folder, repeated_gzip(b'{"a":[', b"1," * 500_000, 50, b"1]}")))
    assert (error.sqlstate, "too many values" in error.message_primary) == ("54000", True)
    assert peak_megabytes(docs) < 512


def test_a_wrapper_beyond_the_size_limit_is_streamed(docs, folder):
    megabyte = (b'{"s":"' + b"x" * 1014 + b'"},\n') * 1024
    start = b'{"type":{"features":[0]}, "page":{"features":[\n'
    path = write(folder, repeated_gzip(start, megabyte, 65, b'7,\n{"last":true}]},"count":2}'))
    assert "unpack" in refusal(docs, path).message_hint
    assert refusal(docs, path, unpack="$.page.feature[*]").sqlstate in ("22000", "54000")

    assert load(docs, path, unpack="$.page.features[*]", reject_limit=1).documents == 65 * 1024 + 1
    assert rows(docs, "SELECT line, text FROM jsonlake.rejects") == [(65 * 1024 + 2, "7")]
    assert stored(docs, "length(data ->> 's')") == {"1014": 65 * 1024, None: 1}


@pytest.mark.long
def test_many_huge_documents_take_turns(docs, folder):
    for number in range(12):
        write(folder, repeated_gzip(b'{"s":"', b"x" * (1 << 20), 60, b'"}'), f"{number}.json")
    docs.execute("SET jsonlake.load_threads = 8")
    assert load(docs, folder / "*.json").documents == 12
    assert peak_megabytes(docs) < 512


@pytest.mark.long
def test_the_document_with_the_largest_jsonb_reads_back(docs, folder):
    numbers = 15_999_990
    load(docs, write(folder, '{"a":[' + "1.5," * (numbers - 1) + "1.5]}"))
    docs.execute("SET jsonlake.column_scan = off")
    assert column(docs, f"SELECT data #>> '{{a,{numbers - 1}}}' FROM docs") == ["1.5"]


@pytest.mark.long
def test_a_gigabyte_array_on_one_line_streams(docs, folder):
    megabyte = (b'{"s":"' + b"x" * 1015 + b'"},') * 1024
    assert load(docs, write(folder, repeated_gzip(b"[", megabyte, 1024, b"{}]"))).documents == 1024 * 1024 + 1
    assert peak_megabytes(docs) < 512


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("fhir_smart_Encounter.ndjson", None),
        ("mongo_countries.json", None),
        ("mongo_profiler.json", None),
        ("football.json", "$[*]"),
        ("usgs_earthquakes.json", "$.features[*]"),
    ],
)
def test_samples(docs, samples, name, path):
    text = (samples / name).read_text()
    if path:
        texts = column(docs, "SELECT jsonb_path_query(%s::jsonb, %s::jsonpath)::text", [text, path])
    else:
        texts = [line for line in text.split("\n") if line]
    load(docs, samples / name, unpack=None if path == "$[*]" else path)
    has_ids = "_id" in json.loads(texts[0])
    assert stored(docs, "data" if has_ids else "data - '_id'") == as_jsonb(docs, texts)


def test_json_test_suite(docs, samples):
    accepted = Counter()
    for path in sorted((samples / "jsontestsuite").glob("*.json")):
        if (expected := jsonb_text(docs, path.read_bytes())) is None:
            assert refusal(docs, path, **WHOLE_VALUES).sqlstate == "22P05", path.name
        else:
            accepted[expected] += 1
            load(docs, path, **WHOLE_VALUES)
    assert accepted.total() == 93
    assert stored_bodies(docs) == accepted
